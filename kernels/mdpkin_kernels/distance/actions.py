"""Which pairs of actions a distance compares, and how it combines their terms.

The term of a pair of actions is |r − r'| + c · W_d(P, P').
"""

from typing import Any, NamedTuple

import numpy as np

from ..compiler import (
    LANE_COUNT,
    absolute_difference,
    add,
    broadcast,
    component,
    gather,
    inlined,
    load,
    maximum,
    minimum,
    multiply,
    prefetch_read,
    store,
)
from ..types import Bools, Floats, i64, u64
from .packing import PackedModel, locate_reward


@inlined
def _compute_terms(
    a: PackedModel, b: PackedModel, d: Floats, c: float, s: int, t: int, action: int, other: int
) -> Any:
    """The terms of two deterministic actions, for `LANE_COUNT` columns from `t`."""
    i, j = u64(action * a.stride + s), other * b.stride + t
    future = multiply(broadcast(c), gather(d, a.successor[i] * b.stride, b.successor, j))
    rewards = load(b.reward, locate_reward(b, s, t, other))
    return add(absolute_difference(broadcast(a.reward[i]), rewards), future)


@component
class MatchedActions(NamedTuple):
    """The maximum over corresponding actions, as in Ferns et al. (2004)."""

    pair_count: int

    def split_pair(self, pair: int) -> tuple[int, int]:
        return pair, pair

    def select_action_pair(self, bounds: Floats, is_solved: Bools) -> tuple[int, int]:
        """The pair whose upper bound sets the entry, and the pair to solve next, or −1."""
        argmax, max_bound = 0, -1.0
        for pair in range(self.pair_count):
            argmax = pair if bounds[pair] > max_bound else argmax
            max_bound = maximum(bounds[pair], max_bound)
        return argmax, -1 if is_solved[u64(argmax)] else argmax

    def compute_vector(
        self, a: PackedModel, b: PackedModel, d: Floats, c: float, s: int, t: int
    ) -> Any:
        """The updated ``d[s, t : t + LANE_COUNT]`` of two deterministic models."""
        entries, next_row = broadcast(0.0), i64(s + 1 < a.n_states)
        for action in range(a.n_actions):
            i = action * a.stride + s
            # The next row's inputs are often in another core's cache.
            prefetch_read(d, a.successor[u64(i + next_row)] * b.stride + t)
            entries = maximum(_compute_terms(a, b, d, c, s, t, action, action), entries)
        return entries


@component
class AllActionPairs(NamedTuple):
    """The Hausdorff distance between two action sets, as in Taylor et al. (2008)."""

    pair_count: int
    row_count: int  # the actions of the first model
    column_count: int
    column_minima: Floats  # scratch: one vector per column

    def split_pair(self, pair: int) -> tuple[int, int]:
        return i64(u64(pair) // u64(self.column_count)), i64(u64(pair) % u64(self.column_count))

    def select_action_pair(self, bounds: Floats, is_solved: Bools) -> tuple[int, int]:
        _, row_count, column_count, _ = self
        argmax, next_pair, max_bound = 0, -1, -1.0
        for line in range(row_count + column_count):
            first, step, count = line * column_count, 1, column_count
            if line >= row_count:
                first, step, count = line - row_count, column_count, row_count
            argmin, unsolved, min_bound, min_unsolved_bound = 0, -1, np.inf, np.inf
            for index in range(count):
                pair = first + index * step
                bound = bounds[u64(pair)]
                if bound < min_bound:
                    argmin, min_bound = pair, bound
                if bound < min_unsolved_bound and not is_solved[u64(pair)]:
                    unsolved, min_unsolved_bound = pair, bound
            if min_bound > max_bound:
                argmax, next_pair, max_bound = argmin, unsolved, min_bound
        return argmax, next_pair

    def compute_vector(
        self, a: PackedModel, b: PackedModel, d: Floats, c: float, s: int, t: int
    ) -> Any:
        entries, minima = broadcast(0.0), self.column_minima
        for other in range(b.n_actions):
            store(minima, other * LANE_COUNT, broadcast(np.inf))
        for action in range(a.n_actions):
            row_minimum = broadcast(np.inf)
            for other in range(b.n_actions):
                terms = _compute_terms(a, b, d, c, s, t, action, other)
                terms = maximum(terms, broadcast(0.0))  # as in `compute_term`
                row_minimum = minimum(row_minimum, terms)
                store(minima, other * LANE_COUNT, minimum(load(minima, other * LANE_COUNT), terms))
            entries = maximum(entries, row_minimum)
        for other in range(b.n_actions):
            entries = maximum(entries, load(minima, other * LANE_COUNT))
        return entries
