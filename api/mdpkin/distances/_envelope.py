"""Bounds on the state distances that cost no matrix sweep, for models with deep states.

Far from the rewards, a sweep from 0 gains one step of depth, so six digits in every entry would
take cubic time. But |u(s) − u'(t)| ≤ d(s, t) ≤ u(s) + u'(t) for the deviations u of the kernels'
`envelope.py`, and both bounds agree unless s and t are at about the same depth.
"""

from functools import partial

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.types import Floats

from .._runtime import run_interruptible_kernels
from ._config import DistanceConfig
from ._copying import map_row_blocks
from ._packing import Layout, pad_states

_MIN_STATES = 48  # in both models; with fewer, the bounds cost more than they save
# The limit on vector sweeps, per state of the other model, which is about that many matrix sweeps.
_SWEEPS_PER_STATE = 10
_DEVIATION_RTOL = 1e-14  # of a step: larger saves vector sweeps, but leaves more matrix sweeps
_MAX_SAMPLED_STATES = 1024  # for the typical rewards; more is slower, and rarely changes them


def start_from_estimates(
    first: Layout,
    second: Layout,
    config: DistanceConfig,
    shared: kernels.SharedWorkspace,
    floor: float,
) -> bool:
    """Fill the matrix and its copies from the bounds, or return False if there are none."""
    if (deviations := _compute_padded_deviations(first, second, config, shared)) is None:
        return False
    (u, v), stride = deviations, second.packed.stride
    # Rewards that recur can be coupled to coincide, whereas final ones rarely come at one step.
    overlap = 0.0 if _can_terminate(first.packed) else 1.0

    def fill_block(rows: slice) -> None:
        kernels.fill_estimates(u[rows], v, overlap, floor, shared.d[rows.start * stride :])

    map_row_blocks(fill_block, len(u), stride, config.workers)
    return True


def clip_to_bounds(
    first: Layout, second: Layout, config: DistanceConfig, shared: kernels.SharedWorkspace
) -> None:
    """Move the matrix and its copies within the bounds, if there are any.

    That removes most of a start's error in the time to reach the rewards, which decays the slowest.
    """
    if (deviations := _compute_padded_deviations(first, second, config, shared)) is None:
        return
    (u, v), d = deviations, shared.d.reshape(-1, second.packed.stride)

    def clip_block(rows: slice) -> None:
        d[rows].clip(np.abs(u[rows, None] - v), u[rows, None] + v, out=d[rows])

    map_row_blocks(clip_block, len(u), len(v), config.workers)


def _compute_padded_deviations(
    first: Layout, second: Layout, config: DistanceConfig, shared: kernels.SharedWorkspace
) -> tuple[Floats, Floats] | None:
    """One for each row of the matrix or copy of a row, and one for each column."""
    if (deviations := _compute_deviation_pair(first, second, config)) is None:
        return None
    u, v = deviations
    return np.append(u, u[shared.partner_row[len(u) :]]), v[pad_states(len(v))]


def has_entries_below(first: Layout, second: Layout, config: DistanceConfig, limit: float) -> bool:
    """Whether the bounds prove two distances of one state below `limit`, and one positive."""
    if (deviations := _compute_deviation_pair(first, second, config)) is None:
        return False
    u, v = (x[layout.packed_index] for x, layout in zip(deviations, (first, second), strict=True))
    u, v = u[u < limit / 2], v[v < limit / 2]
    return len(u) * len(v) > 1 and bool(u.max() > 2 * v.min() or v.max() > 2 * u.min())


def sample_rewards(model: kernels.PackedModel) -> Floats:
    """The rewards of evenly spaced states, as (actions, states)."""
    return model.reward.reshape(model.n_actions, -1)[:, :: -(-model.stride // _MAX_SAMPLED_STATES)]


def find_typical_rewards(model: kernels.PackedModel, kind: str) -> Floats:
    """The median reward of each action or, since lax actions do not correspond, of all of them."""
    rewards = sample_rewards(model)
    rewards = np.sort(rewards.reshape(1, -1) if kind == "lax" else rewards)
    return rewards[:, rewards.shape[1] // 2]


def compute_deviations(
    model: kernels.PackedModel, typical: Floats, c: float, max_sweeps: int, atol: float = 0.0
) -> tuple[Floats, bool]:
    """Lower bounds on the deviations, and whether they have converged, by default relatively."""
    deviations, rtol = np.zeros(model.n_states), 0.0 if atol else _DEVIATION_RTOL
    arguments = np.resize(typical, model.n_actions), c, rtol, atol, max_sweeps, deviations
    job = partial(kernels.compute_deviations, model, *arguments)
    return deviations, run_interruptible_kernels([job], 1e-8 * max_sweeps * len(model.mass))[0]


def _compute_deviation_pair(
    first: Layout, second: Layout, config: DistanceConfig
) -> tuple[Floats, Floats] | None:
    """Return None if a model is small or has unsampled rows, or if convergence is too slow."""
    a, b = first.packed, second.packed
    if min(a.n_states, b.n_states) < _MIN_STATES or any(map(has_unsampled_rows, (a, b))):
        return None
    typical = find_typical_rewards(a, config.kind)
    u, is_converged = compute_deviations(a, typical, config.c, _SWEEPS_PER_STATE * b.n_states)
    if not is_converged:
        return None
    if first is second:
        return u, u
    v, is_converged = compute_deviations(b, typical, config.c, _SWEEPS_PER_STATE * a.n_states)
    return (u, v) if is_converged else None


def has_unsampled_rows(model: kernels.PackedModel) -> bool:
    """Such a row is at distance 0 from any other, so the lower bound does not hold."""
    if model.n_sink_states < kernels.ESTIMATED_SINK_COUNT:
        return False
    return int(np.count_nonzero(model.successor == kernels.UNKNOWN_STATE)) > model.n_actions


def _can_terminate(model: kernels.PackedModel) -> bool:
    """Whether a state other than the sink, which is state 0, leads to it."""
    return model.n_sink_states > 0 and int(np.count_nonzero(model.successor == 0)) > model.n_actions
