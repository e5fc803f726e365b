"""The configuration and the memory of one fixed-point iteration."""

from typing import Any, NamedTuple

from ..compiler import (
    LANE_COUNT,
    absolute_difference,
    add,
    broadcast,
    compare_greater,
    component,
    divide,
    helper,
    inlined,
    is_cancelled,
    load,
    maximum,
    multiply,
    reduce_sum,
    store,
    subtract,
)
from ..types import Floats, Ints, Records, Token, u64
from .barrier import wait_for_threads
from .packing import PackedModel

MAX_SEGMENTS = 63  # a row's columns are tracked in this many segments, one bit each
# A step below this fraction of the tolerance is skipped, so it makes no other entry stale. A larger
# fraction skips more work, but convergence then needs all steps below the remaining fraction.
NEGLIGIBLE_FRACTION = 0.25


class SweepStatistics:
    """One worker's record of the last sweep."""

    sweep_count: int
    net_change: float
    residual: float
    max_entry: float
    slack: float  # in tolerances: how far from optimal the next sweep may leave a plan
    total_step: float  # this and the next only for `SynchronousVariant`
    max_step: float


class IterationConfig(NamedTuple):
    """An entry has converged when an update changes it by at most ``atol + rtol * entry``."""

    c: float
    atol: float
    rtol: float
    min_gap: float  # the least positive difference of two rewards
    max_distance: float  # the reward range / (1 − c)
    allowed_error: float  # what the error bound must not exceed
    rounding_error: float  # of one update, relative to the largest entry
    mass_error: float  # the part of that which small entries have too, from rounding rare events
    max_entry: float  # beyond this, `rounding_error` alone exceeds `allowed_error`
    mass_bits: int  # a probability of 1 is a mass of 2**mass_bits
    max_sweeps: int
    is_accelerated: bool  # if False, every iterate is a lower bound
    is_symmetric: bool  # both models are the same, so only the upper triangle is computed
    is_synchronous: bool  # a sweep reads only the previous iterate, and has no tolerance
    is_warm: bool  # the matrix and its copies already hold the starting values


@component
class SharedWorkspace(NamedTuple):
    """The distance matrix, and everything else that the workers share.

    Each worker updates a block of rows in place, in phases separated by barriers. A row that
    another worker updates in the same phase is read from a copy, which is stored below the matrix
    and refreshed between sweeps, so thread timing never affects a result. The successors of the
    first model are redirected to those copies.
    """

    d: Floats  # row-major, with the stride of the second model
    row_blocks: Ints  # in phase p, worker w updates rows row_blocks[w, p]:row_blocks[w, p + 1]
    partner_row: Ints  # for a row, its copy or −1; for a copy, its row
    changed_segments: Ints  # per row or copy: a bit mask of what its last update changed
    patched_segments: Ints  # and of what changed between sweeps
    sweep_statistics: Records  # `SweepStatistics`, per worker
    barrier: Ints


@component
class ThreadWorkspace(NamedTuple):
    """One worker's memory. The types of its components select the code that is compiled."""

    dependent_segments: Ints  # per segment: a bit mask of the segments that read it
    pending_segments: Ints  # per row: a bit mask of the segments that need an exact update
    updater: Any  # has `update_row`, and `reset_rows`, which returns a `recheck_mask`
    accelerator: Any  # has `begin_sweep` and `accelerate`
    slack_factor: float  # times the mean residual; 0 if the updater always solves to optimality


class IterationContext(NamedTuple):
    """What one worker's row updates read. The last two fields are None outside an iteration."""

    a: PackedModel
    b: PackedModel
    config: IterationConfig
    d: Floats
    token: Token
    shared: Any
    worker: Any


class RowChange(NamedTuple):
    segments: int  # a bit mask
    net_change: float
    residual: float  # the sum of the unconverged steps, each divided by its tolerance


@inlined
def get_segment_width(column_count: int) -> int:
    return -(-column_count // (MAX_SEGMENTS * LANE_COUNT)) * LANE_COUNT


@inlined
def get_first_column(config: IterationConfig, s: int) -> int:
    """The first column of row `s` that is computed, and not mirrored."""
    return s - s % LANE_COUNT if config.is_symmetric else 0


@inlined
def compute_term(reward: float, other_reward: float, future_cost: float) -> float:
    """|r − r'| + `future_cost`; 0 for an unsampled row, which is consistent with any other."""
    return maximum(abs(reward - other_reward) + future_cost, 0.0)


@inlined
def get_tolerance(config: IterationConfig, entry: float) -> float:
    return config.atol + config.rtol * entry


@inlined
def get_vector_tolerance(config: IterationConfig, entries: Any) -> Any:
    return add(broadcast(config.atol), multiply(broadcast(config.rtol), entries))


@inlined
def store_entry(
    change: RowChange, config: IterationConfig, d: Floats, index: int, new: float, segment: int
) -> RowChange:
    """Store ``d[index] = new`` unless the step is negligible, and add the step to `change`."""
    old = d[u64(index)]
    step, tolerance = abs(new - old), get_tolerance(config, maximum(new, old))
    if step <= NEGLIGIBLE_FRACTION * tolerance:
        return change
    d[u64(index)] = new
    residual = step / tolerance if step > (1 - NEGLIGIBLE_FRACTION) * tolerance else 0.0
    segments = change.segments | (1 << segment)
    return RowChange(segments, change.net_change + (new - old), change.residual + residual)


@inlined
def store_vector(
    change: RowChange, config: IterationConfig, d: Floats, index: int, new: Any, segment: int
) -> RowChange:
    """`store_entry` for `LANE_COUNT` entries, which are stored unless all steps are negligible."""
    old = load(d, index)
    step = absolute_difference(new, old)
    tolerance = get_vector_tolerance(config, maximum(new, old))
    if not compare_greater(step, multiply(broadcast(NEGLIGIBLE_FRACTION), tolerance)):
        return change
    store(d, index, new)
    excess = subtract(divide(step, tolerance), broadcast(1 - NEGLIGIBLE_FRACTION))
    residual = change.residual + reduce_sum(maximum(excess, broadcast(0.0)))
    net_change = change.net_change + reduce_sum(subtract(new, old))
    return RowChange(change.segments | (1 << segment), net_change, residual)


@inlined
def get_row_block(context: IterationContext) -> tuple[int, int]:
    """The worker's first row, and the end of its rows."""
    cuts = context.shared.row_blocks
    return cuts[context.worker, 0], cuts[context.worker, -1]


@inlined
def get_statistics(context: IterationContext) -> SweepStatistics:
    return context.shared.sweep_statistics[u64(context.worker)]


@helper
def sum_statistics(statistics: Records) -> tuple[float, float, float]:
    net_change, residual, max_entry_sum = 0.0, 0.0, 0.0
    for worker in range(len(statistics)):
        net_change += statistics[worker].net_change
        residual += statistics[worker].residual
        max_entry_sum += statistics[worker].max_entry
    return net_change, residual, max_entry_sum


@helper
def wait_at_barrier(context: IterationContext) -> bool:
    """Wait until all workers have arrived. Returns False if the call is cancelled."""
    worker_count = len(context.shared.row_blocks)
    if worker_count > 1:
        wait_for_threads(context.shared.barrier, worker_count, context.token)
    return not is_cancelled(context.token)
