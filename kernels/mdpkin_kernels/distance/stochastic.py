"""The row update for stochastic models, where each pair of actions is a transport problem.

The basis of every problem is cached between sweeps. Its plan stays feasible, so it gives an upper
bound, and only the pairs whose bound could determine the entry are solved again. This updater
compiles quickly, and serves small jobs and rare events; `vectorized` has the one for large jobs.
"""

from typing import Any, NamedTuple

from ..compiler import component, is_cancelled, kernel, maximum, minimum
from ..transport import Simplex, has_basis
from ..types import Bools, Floats, Ints, Token, i64, u64
from .packing import PackedModel, locate_reward
from .rare_events import RareEventWorkspace, refine_cost
from .row_transport import (
    RowPair,
    compute_cached_cost,
    compute_independent_cost,
    improve_basis,
    load_nodes,
    locate_rows,
)
from .workspace import (
    NEGLIGIBLE_FRACTION,
    IterationConfig,
    IterationContext,
    RowChange,
    compute_term,
    get_first_column,
    get_row_block,
    get_segment_width,
    store_entry,
)


@component
class TransportUpdater(NamedTuple):
    """An inexact update keeps each entry's pair of actions and its plan fixed."""

    actions: Any
    first_row: int  # of this worker's block
    bases: Ints  # (node, parent) pairs, for as many rows as fit
    row_basis_start: Ints  # per row: its first arc in `bases`, or −1 if it does not fit
    argmax_action_pair: Ints  # per entry of those rows
    pair_basis_start: Ints  # per pair of actions, in the current row
    upper_bound: Floats  # of each pair's term, in the current entry
    is_solved: Bools  # whether that bound is the term
    node_offset: Ints
    simplex: Simplex
    rare_events: RareEventWorkspace | None  # only to resolve models that have them

    def locate_bases(self, context: IterationContext, s: int, start: int) -> int:
        """Lay out the bases of row `s` from arc `start` on, and return their end.

        The m + n − 1 arcs of column t begin at ``pair_basis_start + t * (m - 1) + j``.
        """
        a, b, first = context.a, context.b, get_first_column(context.config, s)
        for pair in range(self.actions.pair_count):
            action, other = self.actions.split_pair(pair)
            extra = a.offsets[action * a.stride + s + 1] - a.offsets[action * a.stride + s] - 1
            origin = start - first * extra - b.offsets[other * b.stride + first]
            self.pair_basis_start[pair] = origin
            if extra:
                start = origin + b.n_states * extra + b.offsets[other * b.stride + b.n_states]
        return start

    def reset_rows(self, context: IterationContext) -> int:
        """Clear the cache."""
        end, bases = 0, self.bases
        for s in range(self.first_row, get_row_block(context)[1]):
            start, end = end, self.locate_bases(context, s, end)
            self.row_basis_start[s] = -1
            if 0 < len(bases) >= 2 * end:
                self.row_basis_start[s] = start
                for index in range(2 * start, 2 * end):
                    bases[u64(index)] = 0
        return 0

    def evaluate_term(
        self, context: IterationContext, s: int, t: int, pair: int, solve: bool, is_cached: bool
    ) -> tuple[float, bool]:
        """Return a pair's term or, unless `solve`, an upper bound; and whether it is exact."""
        a, b, config, d, _, _, _ = context
        action, other = self.actions.split_pair(pair)
        row = action * a.stride + s
        i, m, j, n, _ = locate_rows(a, b, row, other * b.stride + t, i64(-1))
        is_unique = (m == 1) | (n == 1)  # the independent coupling is then the only one
        start = self.pair_basis_start[u64(pair)] + t * (m - 1) + j if is_cached else -1
        rows, unit = RowPair(i, m, j, n, -1 if is_unique else start), 1.0 / (1 << config.mass_bits)
        bases, offset, simplex = self.bases, self.node_offset, self.simplex
        if is_unique or not (solve or has_basis(bases, start)):
            cost = compute_independent_cost(a, b, d, rows) * unit
        else:
            load_nodes(a, b, rows, simplex.flow, offset)
            if solve:
                cost = improve_basis(context, bases, rows, offset, simplex, solve, 0.0)
            else:
                cost = compute_cached_cost(d, bases, rows, simplex.flow, offset)
        cost, is_refined = refine_cost(self.rare_events, context, rows, cost * unit)
        other_reward = b.reward[u64(locate_reward(b, s, t, other))]
        term = compute_term(a.reward[u64(row)], other_reward, config.c * cost)
        return term, is_unique | solve | is_refined

    def compute_entry(
        self, context: IterationContext, s: int, t: int, is_exact: bool, is_cached: bool
    ) -> float:
        _, b, config, d, _, _, _ = context
        old, index = d[u64(s * b.stride + t)], u64((s - self.first_row) * b.n_states + t)
        is_fixed = not is_exact and old > 0.0  # a zero may be the true distance
        pair, solve = i64(self.argmax_action_pair[index]) if is_fixed else 0, False
        # Bound every pair, then solve those that could set the entry. One call site keeps the
        # inlined code small.
        while True:
            term, is_solved = self.evaluate_term(context, s, t, pair, solve, is_cached)
            if is_fixed:
                return term
            self.upper_bound[u64(pair)], self.is_solved[u64(pair)] = term, is_solved
            pair += 1
            if solve or pair == self.actions.pair_count:
                argmax, pair = self.actions.select_action_pair(self.upper_bound, self.is_solved)
                term, solve = self.upper_bound[u64(argmax)], True
                if pair < 0 or term <= (NEGLIGIBLE_FRACTION * config.atol if old == 0.0 else 0.0):
                    if is_cached:
                        self.argmax_action_pair[index] = argmax
                    return term

    def update_row(
        self, context: IterationContext, dependents: Ints, s: int, stale: int, is_exact: bool
    ) -> RowChange:
        _, b, config, d, token, _, _ = context
        change, n, start = RowChange(0, 0.0, 0.0), b.n_states, self.row_basis_start[s]
        first, width = get_first_column(config, s), get_segment_width(n)
        self.locate_bases(context, s, start)
        for segment in range(first // width, -(-n // width)):
            if not stale >> segment & 1 or is_cancelled(token):
                continue
            for t in range(maximum(first, segment * width), minimum(n, (segment + 1) * width)):
                new = self.compute_entry(context, s, t, is_exact | (start < 0), start >= 0)
                change = store_entry(change, config, d, s * b.stride + t, new, segment)
            if change.segments >> segment & 1 and not config.is_synchronous:
                stale |= dependents[segment]
        return change


@kernel
def compute_action_terms(
    a: PackedModel,
    b: PackedModel,
    config: IterationConfig,
    d: Floats,
    updater: TransportUpdater,
    rows: Ints,
    columns: Ints,
    terms: Floats,
    token: Token,
) -> None:
    """Fill `terms` with the term of each pair of actions at each entry ``d[rows, columns]``."""
    context = IterationContext(a, b, config, d, token, None, None)
    for index in range(len(rows)):
        if is_cancelled(token):
            return
        s, t = rows[index], columns[index]
        for pair in range(terms.shape[1]):
            terms[index, pair] = updater.evaluate_term(context, s, t, pair, True, False)[0]
