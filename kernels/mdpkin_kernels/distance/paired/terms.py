"""Applies the definition of the distance to the bounds of one pair's successors.

The update is monotone, so it maps bounds to bounds. Each term's coupling is optimal for the lower
bounds. It is also feasible, so it gives the term's upper bound without a second transport problem.
A term's interval is then c times as wide as the mean interval under that coupling.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler import component, inlined, is_cancelled, maximum, minimum
from ...transport import Simplex, solve_transport
from ...types import Floats, Ints, Token, i64, u64
from ..packing import PackedModel, locate_reward
from ..row_transport import RowPair, load_nodes, locate_rows
from ..workspace import IterationConfig, compute_term
from .bounds import ExploredPair, PairTable, join_states, split_states

_WORK_PER_TERM, _WORK_PER_NODE = 4, 4  # in lookups: for any term, and for a transport problem


@component
class TermWorkspace(NamedTuple):
    """The terms of the last update, by pair of actions."""

    lines: Any
    is_independent: bool  # whether successors are coupled independently, as in MICo
    lower: Floats
    upper: Floats
    arc_count: Ints  # −1 until the term is computed
    max_arc_count: int
    arc_key: Ints  # `max_arc_count` for each pair of actions: the support of its coupling
    arc_probability: Floats
    upper_cost: Floats  # parallel to `simplex.cost`
    node_offset: Ints
    simplex: Simplex


@component
class PairContext(NamedTuple):
    a: PackedModel
    b: PackedModel
    config: IterationConfig
    table: PairTable
    terms: TermWorkspace
    token: Token


@inlined
def _couple_independently(
    context: PairContext, rows: RowPair, start: int
) -> tuple[int, float, float]:
    """List the arcs from `start` on. Returns their count, and the mean of each bound."""
    a, b, _, table, terms, _ = context
    lower, upper, arc = 0.0, 0.0, start
    for i in range(rows.i, rows.i + rows.m):
        row_lower, row_upper = 0.0, 0.0  # summing by row keeps the rounding error within m + n ulps
        for j in range(rows.j, rows.j + rows.n):
            key, mass = join_states(a.successor[u64(i)], b.successor[u64(j)]), b.probability[u64(j)]
            least, greatest, _ = table.read_pair(key)
            row_lower, row_upper = row_lower + mass * least, row_upper + mass * greatest
            terms.arc_key[u64(arc)] = key
            terms.arc_probability[u64(arc)] = a.probability[u64(i)] * mass
            arc += 1
        lower += a.probability[u64(i)] * row_lower
        upper += a.probability[u64(i)] * row_upper
    return arc - start, lower, upper


@inlined
def _couple_optimally(context: PairContext, rows: RowPair, start: int) -> tuple[int, float, float]:
    a, b, config, table, terms, token = context
    (i, m, j, n, _), simplex, unit = rows, terms.simplex, 1.0 / (1 << config.mass_bits)
    for source in range(m):
        for sink in range(n):
            key = join_states(a.successor[u64(i + source)], b.successor[u64(j + sink)])
            cell = u64(source * n + sink)
            simplex.cost[cell], terms.upper_cost[cell], _ = table.read_pair(key)
    load_nodes(a, b, rows, simplex.flow, terms.node_offset)
    lower, upper, arc = unit * solve_transport(simplex, m, n, bool(0), token), 0.0, start
    if is_cancelled(token):  # the basis is invalid
        return 0, 0.0, np.inf
    for node in range(m + n):
        if simplex.flow[node] > 0:
            source = minimum(node, i64(simplex.parent[node]))
            sink = maximum(node, i64(simplex.parent[node])) - m
            terms.arc_key[u64(arc)] = join_states(
                a.successor[u64(i + source)], b.successor[u64(j + sink)]
            )
            terms.arc_probability[u64(arc)] = mass = unit * simplex.flow[node]
            upper, arc = upper + mass * terms.upper_cost[u64(source * n + sink)], arc + 1
    return arc - start, lower, upper


@inlined
def _bound_term(context: PairContext, s: int, t: int, line: int, position: int) -> int:
    """Returns the work done, in lookups."""
    a, b, config, _, terms, _ = context
    pair, action, other = terms.lines.locate_pair(line, position)
    row = action * a.stride + s
    rows = locate_rows(a, b, row, other * b.stride + t, i64(-1))
    start, work = pair * terms.max_arc_count, _WORK_PER_TERM + rows.m * rows.n
    if terms.is_independent | (rows.m == 1) | (rows.n == 1):
        count, lower, upper = _couple_independently(context, rows, start)
    else:
        count, lower, upper = _couple_optimally(context, rows, start)
        work += _WORK_PER_NODE * (rows.m + rows.n)
    reward, other_reward = a.reward[u64(row)], b.reward[u64(locate_reward(b, s, t, other))]
    terms.lower[u64(pair)] = compute_term(reward, other_reward, config.c * lower)
    terms.upper[u64(pair)] = compute_term(reward, other_reward, config.c * upper)
    terms.arc_count[u64(pair)] = count
    return work


@inlined
def _bound_line(context: PairContext, key: int, line: int) -> tuple[float, float, int, int]:
    """Returns the bounds on a line's least term, the pair with the lower one, and the work done."""
    (s, t), terms = split_states(key), context.terms
    lower, upper, argmin, work = np.inf, np.inf, 0, 0
    for position in range(terms.lines.get_line_size(line)):
        pair = terms.lines.locate_pair(line, position)[0]
        if terms.arc_count[u64(pair)] < 0:
            work += _bound_term(context, s, t, line, position)
        argmin = pair if terms.lower[u64(pair)] < lower else argmin
        lower = minimum(terms.lower[u64(pair)], lower)
        upper = minimum(terms.upper[u64(pair)], upper)
    return lower, upper, argmin, work


@inlined
def update_bounds(context: PairContext, pair: ExploredPair) -> tuple[int, int]:
    """Returns a pair of actions whose interval covers the new one, and the work done."""
    terms, upper, widest, work = context.terms, pair.lower, 0, 0
    for actions in range(terms.lines.pair_count):
        terms.arc_count[actions] = -1
    for line in range(terms.lines.line_count):
        bit = (line < 63) << (line & 63)
        if not pair.excluded_lines & bit:
            line_lower, line_upper, argmin, line_work = _bound_line(context, pair.key, line)
            widest, upper = argmin if line_upper > upper else widest, maximum(line_upper, upper)
            pair.lower, work = maximum(line_lower, pair.lower), work + line_work
            pair.excluded_lines |= bit * (line_upper <= pair.lower)
    pair.upper = minimum(upper, pair.upper)
    return widest, work
