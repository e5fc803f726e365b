"""From a tolerance to the thresholds of the iteration, and from those to proven error bounds."""

import math
from typing import NamedTuple

from ..compiler import helper, kernel, minimum
from ..transport import EPSILON
from ..types import Floats
from .packing import PackedModel
from .workspace import IterationConfig

_MIN_RESOLVED_ENTRY = 1e-300
# The split of `tol`: more for `atol` speeds up small entries, and more for `rtol` large ones.
_ATOL_FRACTION, _RTOL_FRACTION = 0.2, 0.75
_TASK_TOL = 1e-10  # smaller needs more sweeps, but fewer task distances need a retry
_TASK_RTOL = 2e-11  # times (1 − c): the largest that gives seven digits at `_MIN_RESOLVED_ENTRY`


class AccuracyTarget(NamedTuple):
    """The settings that all pairs of models in a call share."""

    c: float
    tol: float  # the allowed error, as a fraction of the reward range
    needs_six_digits: bool  # of a task distance, as far as rounding allows
    resolve: bool  # six digits of every entry
    mass_bits: int
    has_rare_events: bool
    is_synchronous: bool


@kernel
def compute_reward_scales(a: Floats, b: Floats) -> tuple[float, float]:
    """The range of two sorted reward arrays, and the least nonzero gap between their values."""
    lowest = minimum(a[0], b[0])
    i, j, last, min_gap = 0, 0, lowest, math.inf
    while i < len(a) or j < len(b):
        is_from_a = j == len(b) or (i < len(a) and a[i] < b[j])
        reward = a[i] if is_from_a else b[j]
        i, j = i + is_from_a, j + (not is_from_a)
        if reward > last:
            last, min_gap = reward, minimum(min_gap, reward - last)
    return last - lowest, minimum(min_gap, last - lowest)


@helper
def _bound_rounding_error(a: PackedModel, b: PackedModel, mass_bits: int) -> float:
    """A bound on the error of one update, relative to the largest entry.

    A transport problem with N nodes adds the solver's slack and the error of its potentials (each
    at most N ulps), the error of summing the cost, and that of rounding each mass.
    """
    if a.max_row_nnz == 1 and b.max_row_nnz == 1:
        return 4 * EPSILON
    return (a.max_row_nnz + b.max_row_nnz) * (3 * EPSILON + 2.0 / (1 << mass_bits)) + 8 * EPSILON


@helper
def build_iteration_config(
    a: PackedModel, b: PackedModel, target: AccuracyTarget, is_symmetric: bool, sweep_limit: int
) -> IterationConfig:
    """A positive `sweep_limit` asks for that many plain sweeps, which give a lower bound.

    `atol` is proportional to the least gap between rewards, not to their range, so that a huge
    penalty loosens only the entries that it makes huge.
    """
    c, tol, needs_six_digits, resolve, mass_bits, has_rare_events, is_synchronous = target
    reward_range, min_gap = compute_reward_scales(a.sorted_rewards, b.sorted_rewards)
    rounding = _bound_rounding_error(a, b, mass_bits)
    atol = _ATOL_FRACTION * (min(tol, _TASK_TOL) if needs_six_digits else tol) * (1 - c) * min_gap
    atol = min(atol, _MIN_RESOLVED_ENTRY) if resolve else atol
    rtol = _RTOL_FRACTION * tol * (1 - c) ** 2 - rounding
    rtol = max(min(rtol, _TASK_RTOL * (1 - c)) if needs_six_digits else rtol, rounding / 4)
    is_accelerated = not is_synchronous and sweep_limit == 0
    max_entry = math.inf
    if is_accelerated and rounding >= tol * (1 - c) ** 2:  # no entry exceeds range / (1 − c)
        max_entry = 4 * tol * reward_range * (1 - c) / rounding
    return IterationConfig(
        c,
        0.0 if is_synchronous else atol,
        0.0 if is_synchronous else rtol,
        min_gap,
        reward_range / (1 - c),
        tol * reward_range,
        rounding,
        rounding if has_rare_events and not resolve else 0.0,
        max_entry,
        mass_bits,
        sweep_limit or a.n_states * b.n_states + int(min(2000 / (1 - c), 1e6)),
        is_accelerated,
        is_symmetric,
        is_synchronous,
        False,
    )


@helper
def compute_error_bound(config: IterationConfig, max_entry: float) -> float:
    """A bound on the error of every entry of a converged matrix."""
    return (config.atol + (config.rtol + config.rounding_error) * max_entry) / (1 - config.c)


@helper
def compute_task_error(value: float, config: IterationConfig, max_entry: float) -> float:
    """A bound on the error of an entry of a converged matrix, or of a mean of entries.

    Residuals accumulate along the path to a reward gap: `rtol` counts once for each step, until
    c**steps · `max_entry` falls below `value`.
    """
    absolute_error = config.atol + config.mass_error * max_entry
    if value == 0.0:
        return absolute_error / (1 - config.c) if absolute_error > _MIN_RESOLVED_ENTRY else 0.0
    horizon = (2 + math.log(max_entry) - math.log(value)) / (1 - config.c)
    return absolute_error / (1 - config.c) + config.rtol * horizon * value
