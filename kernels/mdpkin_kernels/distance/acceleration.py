"""What is done between sweeps to converge faster than the contraction by c."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..compiler import allocate_records, component, inlined, is_cancelled, maximum, minimum
from ..types import Floats, Ints, Records, i64, u64
from .packing import locate_reward
from .workspace import (
    IterationContext,
    get_row_block,
    get_segment_width,
    sum_statistics,
    wait_at_barrier,
)

_MAX_FIXED_SWEEPS = 256  # per round: more saves exact sweeps, but may follow outdated plans longer
# Limits on a round's target residual ratio. A smaller one trades exact sweeps for fixed sweeps.
_MIN_REDUCTION, _MAX_REDUCTION = 1e-6, 0.25
_MIN_EXTRAPOLATION_RATIO = 0.3  # with faster convergence, copying the rows costs more than it saves
_MAX_RATIO_VARIATION = 0.05  # times (1 − ratio): larger extrapolates sooner, but less accurately
_SWEEPS_PER_CYCLE_SEARCH = 4  # fewer finds cycles sooner, at the cost of two barriers each time
# The steps of a cycle search. More find the many cycles of a grid with dense rewards sooner, but
# the walks run on one thread. A new cycle adds steps for each sweep of the horizon c / (1 − c).
_MIN_STEPS, _MAX_STEPS, _STEPS_PER_ENTRY = 8.0, 1024.0, 1 / 512
_STEPS_PER_CYCLE, _MAX_HORIZON = 4.0, 64.0
_STEPS_PER_LOOKUP = 1 / 8  # what a start at an unchanged entry costs


class AccelerationState:
    fixed_sweep_index: int  # 0 if the next sweep is exact
    max_fixed_sweeps: int
    is_saved: bool  # whether the rows are saved before the next sweep, for extrapolation
    initial_residual: float  # of the round's exact sweep
    target_residual: float  # at which the round ends
    min_residual: float  # of all exact sweeps
    extrapolated_residual: float  # at the round's last extrapolation
    last_net_change: float
    last_ratio: float  # of the last two net changes


@inlined
def _begin_round(state: AccelerationState, residual: float, c: float) -> float:
    """Plan the fixed sweeps after an exact one. Returns the extrapolation ratio, or 0."""
    if residual < maximum(c, 0.9) * state.min_residual:
        state.max_fixed_sweeps = minimum(2 * state.max_fixed_sweeps + 1, _MAX_FIXED_SWEEPS)
        state.min_residual = residual
    else:
        state.max_fixed_sweeps //= 2
    # Aim for twice the last round's reduction: beyond that, the outdated plans limit the accuracy.
    reduction = minimum(_MAX_REDUCTION, residual / maximum(state.initial_residual, 1.0) / 2)
    state.target_residual = maximum(_MIN_REDUCTION, reduction) * residual
    state.initial_residual, state.extrapolated_residual = residual, math.inf
    state.fixed_sweep_index = minimum(1, state.max_fixed_sweeps)
    was_saved, state.is_saved = state.is_saved, state.max_fixed_sweeps == 0
    state.last_net_change = state.last_ratio = 0.0
    return -1.0 if was_saved and state.is_saved else 0.0


@inlined
def _continue_round(
    state: AccelerationState, residual: float, net_change: float, c: float
) -> float:
    """Account for a fixed sweep. Returns the extrapolation ratio, or 0."""
    ratio = net_change / state.last_net_change if state.last_net_change != 0.0 else 0.0
    is_slow = ratio > _MIN_EXTRAPOLATION_RATIO
    is_steady = is_slow and abs(ratio - state.last_ratio) < _MAX_RATIO_VARIATION * (1 - ratio)
    extrapolate = state.is_saved and is_steady and residual < state.extrapolated_residual / 2
    if extrapolate:
        state.extrapolated_residual, net_change = residual, 0.0
    is_last = residual <= state.target_residual or state.fixed_sweep_index >= state.max_fixed_sweeps
    state.fixed_sweep_index = 0 if is_last else state.fixed_sweep_index + 1
    state.is_saved = is_slow and not (is_last or extrapolate)
    state.last_net_change, state.last_ratio = net_change, ratio
    return minimum(ratio, c) if extrapolate else 0.0


@component
class Extrapolator(NamedTuple):
    """Modified policy iteration (Puterman and Shin, 1978) with Aitken extrapolation.

    A round is one exact sweep, then sweeps with fixed actions and plans. Rounds are inexact Newton
    steps, which can cycle. So a round that reaches a new least residual doubles the limit on fixed
    sweeps, and any other halves it, down to 0, where the contraction alone ensures convergence.
    There the steps are also halved (the ratio −1), because rounding can sustain an oscillation of
    1 / (1 − c) ulps.

    Extrapolation removes one mode of the error and amplifies the others, so within a round it is
    repeated only after the residual has halved.
    """

    state: Records  # one `AccelerationState`
    saved_rows: Floats  # the block before a sweep; empty if that does not fit in memory

    @classmethod
    def allocate(cls, saved_entry_count: int) -> Self:
        return cls(allocate_records(AccelerationState), np.empty(saved_entry_count))

    def begin_sweep(self, rows: Floats, sweep: int) -> bool:
        """Returns whether the sweep must be exact."""
        state = self.state[0]
        if sweep == 1:
            state.fixed_sweep_index, state.is_saved, state.initial_residual = 0, False, 0.0
            state.max_fixed_sweeps, state.min_residual = 1, math.inf
        for index in range(len(rows) if state.is_saved and len(self.saved_rows) else 0):
            self.saved_rows[index] = rows[index]
        return state.fixed_sweep_index == 0

    def accelerate(self, context: IterationContext, pending: Ints) -> None:
        state, shared, stride, c = self.state[0], context.shared, context.b.stride, context.config.c
        net_change, residual, _ = sum_statistics(shared.sweep_statistics)
        if state.fixed_sweep_index == 0:
            ratio = _begin_round(state, residual, c)
        else:
            ratio = _continue_round(state, residual, net_change, c)
        if ratio == 0 or not len(self.saved_rows):
            return
        # Add the sum of all future steps, assuming that each is `ratio` times the last.
        first, last = get_row_block(context)
        rows, factor = shared.d[first * stride : last * stride], ratio / (1.0 - ratio)
        for index in range(len(rows)):
            limit = rows[index] + factor * (rows[index] - self.saved_rows[index])
            rows[index] = limit if limit > 0.0 else rows[index]
        for s in range(first, last):
            shared.patched_segments[s] = shared.changed_segments[s]
            pending[s] |= shared.changed_segments[s]
        wait_at_barrier(context)


@inlined
def _follow_best_action(context: IterationContext, s: int, t: int) -> tuple[int, int, float]:
    """The successors of (s, t) under the maximising action, and its reward gap."""
    a, b, config, d, _, shared, _ = context
    max_term, step = -1.0, (s, t, 0.0)
    for action in range(a.n_actions):
        i, j = action * a.stride + s, action * b.stride + t
        row, column = i64(a.successor[i]), i64(b.successor[j])
        gap = abs(a.reward[i] - b.reward[locate_reward(b, s, t, action)])
        row = row if row < a.n_states else shared.partner_row[row]
        term = gap + config.c * d[row * b.stride + column]
        if term > max_term:
            max_term, step = term, (row, column, gap)
    return step


@component
class CycleSolver(NamedTuple):
    """For deterministic models: sums the geometric series around cycles of maximising actions.

    Sweeps would approach that sum only as c**laps. It is the value of an actual sequence of
    actions, so it never exceeds the distance.
    """

    max_cycle_length: int  # a power of 2, or 0 to do nothing

    def begin_sweep(self, rows: Floats, sweep: int) -> bool:
        return True

    def solve_cycle(self, context: IterationContext, s: int, t: int) -> tuple[int, bool]:
        """Walk from (s, t) into a cycle, found by Brent's (1980) method, and raise one entry.

        Returns about half the number of steps, and whether the entry changed.
        """
        _, b, config, _, _, shared, _ = context
        anchor_s, anchor_t, lap_sum, discount, length, limit = s, t, 0.0, 1.0, 0, 1
        while True:
            s, t, gap = _follow_best_action(context, s, t)
            lap_sum, discount, length = lap_sum + discount * gap, discount * config.c, length + 1
            if s == anchor_s and t == anchor_t:
                break
            if length == self.max_cycle_length:
                return limit, False
            if length == limit:
                anchor_s, anchor_t, lap_sum, discount, length, limit = s, t, 0.0, 1.0, 0, 2 * limit
        if config.is_symmetric and t < s:
            s, t = t, s
        value, index = lap_sum / (1.0 - discount), s * b.stride + t
        is_raised = value > shared.d[index] + config.atol + config.rtol * value
        if is_raised:
            shared.d[index] = value
            shared.patched_segments[s] |= 1 << (t // get_segment_width(b.n_states))
        return limit, is_raised

    def accelerate(self, context: IterationContext, pending: Ints) -> None:
        """Walk from random entries that changed, for longer if that keeps finding new cycles."""
        a, b, config, _, token, shared, worker = context
        sweep = shared.sweep_statistics[worker].sweep_count
        if not self.max_cycle_length or sweep % _SWEEPS_PER_CYCLE_SEARCH:
            return
        wait_at_barrier(context)
        entry_count, width = a.n_states * b.n_states, get_segment_width(b.n_states)
        budget = minimum(_MIN_STEPS + _STEPS_PER_ENTRY * entry_count, _MAX_STEPS) * (worker == 0)
        walk = sweep * entry_count
        bonus = _STEPS_PER_CYCLE * minimum(config.c / (1 - config.c) - 1, _MAX_HORIZON)
        while budget > 0 and not is_cancelled(token):
            bits, walk = u64(walk) * u64(0x9E3779B97F4A7C15), walk + 1  # Fibonacci hashing
            s, t = i64(bits >> u64(40)) % a.n_states, i64(bits >> u64(16)) % b.n_states
            budget -= _STEPS_PER_LOOKUP
            if shared.changed_segments[s] >> (t // width) & 1:
                steps, is_raised = self.solve_cycle(context, s, t)
                budget += is_raised * bonus - steps
        wait_at_barrier(context)
