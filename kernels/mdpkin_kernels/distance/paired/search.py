"""Narrows the interval of each listed pair by depth-first search, as far as its tolerance needs.

A visit to a pair aims for some interval width. It updates the pair's bounds, visits the successors
whose intervals are too wide under the one coupling that determines its own, and repeats. As in
Bacci et al. (TACAS 2013), other successors are never explored. The widths only guide the search:
every interval is valid at all times.
"""

from typing import NamedTuple

import numpy as np

from ...compiler import (
    component,
    fetch_add,
    helper,
    inlined,
    is_cancelled,
    kernel,
    maximum,
    minimum,
)
from ...types import Bools, Floats, Ints, Records, u64
from .bounds import join_states
from .terms import PairContext, update_bounds

FINISHED, WORK_LIMIT_EXCEEDED, CAPACITY_EXCEEDED = range(3)
# The share of the work limit that the first pairs may use beyond their own. More abandons fewer
# searches that would finish in time, but wastes more on the others.
_FIRST_WORK_SHARE = 1 / 16
_MIN_WIDTH_RATIO = 1e-100  # to a pair's interval: below it, widths start again, or would underflow


class Visit:
    key: int
    width: float
    is_started: bool


class SearchStatus:
    pair_count: int  # in the table
    work: int
    interval_width: float  # of the listed pair at which the search stopped


@component
class SearchPolicy(NamedTuple):
    atol: float  # a listed pair's interval must not be wider than ``atol + rtol * lower``
    rtol: float
    # A visit narrows an interval by at most this factor, since the coupling may then change.
    max_narrowing: float
    min_narrowing: float  # a pair is visited again only for a width that is this much smaller
    max_work: float


@component
class Search(NamedTuple):
    policy: SearchPolicy
    stack: Records  # `Visit`
    status: Records  # one `SearchStatus`


class ListedPairs(NamedTuple):
    rows: Ints  # packed states
    columns: Ints
    lower: Floats
    is_finished: Bools


@inlined
def _needs_visit(policy: SearchPolicy, interval: float, last_width: float, width: float) -> bool:
    return (interval > width) & (width * policy.min_narrowing < last_width)


@inlined
def _push_successors(context: PairContext, search: Search, pair: int, top: int) -> int:
    """Add the successors of the last visit under the coupling of `pair`. Returns the new top."""
    terms, policy, stack = context.terms, search.policy, search.stack
    start, scaled_width = pair * terms.max_arc_count, stack[u64(top - 1)].width / context.config.c
    for arc in range(start, start + terms.arc_count[u64(pair)]):
        key = terms.arc_key[u64(arc)]
        lower, upper, last_width = context.table.read_pair(key)
        width = maximum(
            scaled_width / terms.arc_probability[u64(arc)],
            minimum(upper - lower, last_width) / policy.max_narrowing,
        )
        visit = stack[u64(top)]
        visit.key, visit.width, visit.is_started = key, width, False
        top += _needs_visit(policy, upper - lower, last_width, width)
    return top


@helper
def _visit_pair(
    context: PairContext, search: Search, key: int, width: float, max_work: float
) -> int:
    table, stack, status, top = context.table, search.stack, search.status[0], 1
    stack[0].key, stack[0].width, stack[0].is_started = key, width, True
    while top:
        if status.work > max_work or is_cancelled(context.token):
            return WORK_LIMIT_EXCEEDED
        is_stack_full = top + context.terms.max_arc_count > len(stack)
        if is_stack_full or 2 * status.pair_count >= len(table.pairs):
            return CAPACITY_EXCEEDED
        visit, old_top = stack[u64(top - 1)], top
        pair = table.pairs[u64(table.find_bucket(visit.key))]
        if pair.key == 0:
            pair.lower, pair.upper = table.prior.bound_distance(visit.key)
            pair.key, pair.width, pair.excluded_lines = visit.key, np.inf, 0
            status.pair_count += 1
        if visit.is_started or _needs_visit(
            search.policy, pair.upper - pair.lower, pair.width, visit.width
        ):
            actions, work = update_bounds(context, pair)
            visit.is_started, status.work = True, status.work + work
            if pair.upper - pair.lower > visit.width:
                top = _push_successors(context, search, actions, top)
        if top == old_top:
            pair.width, top = minimum(visit.width, pair.width), top - 1
    return FINISHED


@inlined
def _narrow_interval(
    context: PairContext, search: Search, key: int, max_work: float
) -> tuple[int, float]:
    """Returns a status code and the pair's lower bound."""
    policy, table, code = search.policy, context.table, FINISHED
    while True:
        lower, upper, last_width = table.read_pair(key)
        tolerance, interval = policy.atol + policy.rtol * lower, upper - lower
        search.status[0].interval_width = interval
        if interval <= tolerance:
            return FINISHED, lower
        if code != FINISHED:
            return code, lower
        width = minimum(interval, last_width) / policy.max_narrowing
        width = maximum(width, tolerance) if last_width > tolerance else minimum(width, tolerance)
        if width <= _MIN_WIDTH_RATIO * interval:
            for bucket in range(len(table.pairs)):
                table.pairs[bucket].width = np.inf
        else:
            code = _visit_pair(context, search, key, width, max_work)


@kernel
def search_pairs(
    context: PairContext, search: Search, listed: ListedPairs, indices: Ints, finished_count: Ints
) -> int:
    """Finish the `listed` pairs at these `indices`, in order. Returns a status code."""
    status, pairs, max_work = search.status[0], context.table.pairs, search.policy.max_work
    for position in range(len(indices)):
        index, share = indices[position], _FIRST_WORK_SHARE + (position + 1) / len(indices)
        if listed.is_finished[index]:
            continue
        if is_cancelled(context.token):
            return WORK_LIMIT_EXCEEDED
        if 8 * status.pair_count > len(pairs):  # so only a single pair's search can fill the table
            for bucket in range(len(pairs)):
                pairs[bucket].key = 0
            status.pair_count = 0
        key = join_states(listed.rows[index], listed.columns[index])
        code, listed.lower[index] = _narrow_interval(context, search, key, max_work * share)
        if code != FINISHED:
            return code
        listed.is_finished[index] = True
        fetch_add(finished_count, 1)
    return FINISHED
