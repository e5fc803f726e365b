"""Converts models to the layout of the distance kernels, once per model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdpkin_kernels.compiler import LANE_COUNT
from mdpkin_kernels.distance import (
    MODEL_HEADER,
    UNKNOWN_STATE,
    ModelBatch,
    PackedModel,
    fill_packed_model,
)
from mdpkin_kernels.types import Bools, Dynamics, Floats, Ints

from .._validation import set_readonly
from ..model import MDP, cache_per_model, get_dynamics, select_rows
from ._actions import find_shared_actions
from ._config import DistanceConfig
from ._ordering import find_sweep_order

# A smaller probability loses significant digits when it is rounded to a mass. A larger threshold
# would send more models to the slower, exact solver.
_RARE_PROBABILITY = 1e-6
MAX_DISTANCE = 1e270  # can still be multiplied by two masses


class Layout(NamedTuple):
    """A packed model, and how it relates to the user's model."""

    packed: PackedModel
    packed_index: Ints  # of each state
    model_state: Ints  # per packed state: the model's state index, or −1 for a sink
    auxiliary_states: Ints  # the packed states that are not in `packed_index`, sorted
    farthest_first: Ints  # the states, by descending number of steps to an atypical reward
    max_abs_reward: float
    has_sparse_rewards: bool
    has_rare_events: bool
    mass_bits: int
    actions: tuple[int, ...]  # the model's action for each packed action
    available: Bools  # (S, packed actions); False where a row repeats another

    def get_row_indices(self) -> Ints:
        """The packed row of each state and packed action."""
        return self.packed_index[:, None] + self.packed.stride * np.arange(self.packed.n_actions)


@cache_per_model
def get_row_summary(mdp: MDP) -> tuple[int, bool]:
    """The most successors of any row, and whether any probability is a rare event."""
    offsets, _, probability, _ = get_dynamics(mdp)
    return int(np.diff(offsets).max()), bool(probability.min() < _RARE_PROBABILITY)


def get_mass_bits(max_row_nnz: int) -> int:
    """The bits of an int64 that remain for a mass beside the solver's guard bits."""
    return 62 - max(6, (2 * max_row_nnz).bit_length())


def pad_states(n_states: int) -> Ints:
    """The packed state of each column: the last is repeated up to a multiple of `LANE_COUNT`."""
    return np.minimum(np.arange(-(-n_states // LANE_COUNT) * LANE_COUNT), n_states - 1)


def get_layouts(xs: Sequence[MDP], ys: Sequence[MDP], config: DistanceConfig) -> list[Layout]:
    """The layouts of `xs` and then `ys`, with aligned actions. Raises if they are not comparable.

    All models of a list must have the same actions and mass bits as its first.
    """
    a, b = xs[0], ys[0]
    if config.kind == "mico" and (a.n_actions, b.n_actions) != (1, 1):
        raise ValueError(
            f'kind="mico" takes models with one action, not {a.n_actions} and {b.n_actions}: '
            "fix a policy with mdp.under(policy)"
        )
    if config.kind == "lax":
        x_actions, y_actions = tuple(range(a.n_actions)), tuple(range(b.n_actions))
    else:
        x_actions, y_actions = find_shared_actions(a, b, config.actions)
    is_pooled = a.visits is not None or b.visits is not None  # which can double a row's length
    bits = get_mass_bits(max(get_row_summary(a)[0], get_row_summary(b)[0]) * (1 + is_pooled))
    layouts = [get_layout(x, x_actions, bits) for x in xs]
    layouts += [get_layout(y, y_actions, bits) for y in ys]
    max_reward = max(layout.max_abs_reward for layout in layouts)
    if max_reward * max(1.0, config.reward_weight) > MAX_DISTANCE * (1 - config.c):
        raise ValueError(
            f"a reward of magnitude {max_reward:g} would overflow the distances: scale the rewards "
            "down, or give a forbidden action the reward -inf"
        )
    return layouts


def check_comparable(a: MDP, b: MDP, config: DistanceConfig) -> None:
    get_layouts([a], [b], config)


def build_batch(layouts: Sequence[Layout], weights: Sequence[Floats | None] | None) -> ModelBatch:
    """Concatenate packed models and their state weights, where None means uniform."""
    models = [layout.packed for layout in layouts]
    sizes = [
        (len(m.offsets), len(m.mass), len(m.reward), len(m.sorted_rewards), m.n_states)
        for m in models
    ]
    starts = np.cumsum([(0, 0, 0, 0, 0), *sizes], axis=0, dtype=np.int64)
    scalars = np.array([*(model[:5] for model in models), (0, 0, 0, 0, 0)], np.int64)
    headers = np.hstack([scalars, starts]).view(MODEL_HEADER).ravel()
    first_state = headers["first_state"]
    weight = np.ones(first_state[-1])
    for index, model_weights in enumerate(weights or ()):
        states = first_state[index] + layouts[index].packed_index
        weight[states] = 1 / len(states) if model_weights is None else model_weights
    arrays = map(np.concatenate, list(zip(*models, strict=True))[5:-2])
    return ModelBatch._make((headers, *arrays, weight))


@cache_per_model
def get_layout(mdp: MDP, actions: tuple[int, ...], mass_bits: int) -> Layout:
    dynamics = get_dynamics(mdp) if mdp.visits is None else _drop_unsampled_rows(mdp, mdp.visits)
    n_states, n_actions = dynamics.reward.shape
    max_row_nnz, has_rare_events = get_row_summary(mdp)
    is_known, is_available = dynamics.reward > -np.inf, dynamics.reward != -np.inf
    rewards, counts = np.unique(dynamics.reward[is_known], return_counts=True)
    is_atypical = (is_known & (dynamics.reward != rewards[counts.argmax()])).any(axis=1)
    order = find_sweep_order(dynamics, is_atypical)
    order = np.append(np.arange(mdp.n_states, n_states), order[order < mdp.n_states])
    packed_index = np.empty(n_states, np.int64)
    packed_index[order] = np.arange(n_states)

    states = order[pad_states(n_states)]
    stride = len(states)
    rows = states * n_actions + np.array(actions)[:, None]
    if not is_available.all():
        substitute = states * n_actions + is_available.argmax(axis=1)[states]
        rows = np.where(is_available.ravel()[rows], rows, substitute)
    rows = rows.ravel()
    nnz = (dynamics.offsets[rows + 1] - dynamics.offsets[rows]).sum()
    scalars = n_states, n_states - mdp.n_states, stride, len(actions), max_row_nnz
    entries = np.empty(nnz, np.uint32), np.empty(nnz, np.int64), np.empty(nnz)
    offsets = np.empty(len(rows) + 1, np.int64)
    packed = PackedModel(
        *scalars, offsets, *entries, dynamics.reward.ravel()[rows], rewards, stride, 0
    )
    fill_packed_model(dynamics, rows, packed_index, 2.0**-mass_bits, packed)
    return Layout(
        packed,
        packed_index[: mdp.n_states],
        model_state=np.where(order < mdp.n_states, order, -1),
        auxiliary_states=np.arange(packed.n_sink_states),
        farthest_first=order[packed.n_sink_states :][::-1].copy(),
        max_abs_reward=float(np.abs(rewards).max()),
        has_sparse_rewards=bool(4 * is_atypical.sum() <= mdp.n_states),
        has_rare_events=has_rare_events,
        mass_bits=mass_bits,
        actions=actions,
        available=is_available[: mdp.n_states, actions],
    )


def _drop_unsampled_rows(mdp: MDP, visits: Ints) -> Dynamics:
    """The dynamics with both sinks, and `UNKNOWN_STATE` in place of the rows from `unseen=`."""
    dynamics, sink = get_dynamics(mdp), mdp.n_states
    sink_row, unknown_row = dynamics.reward.size, dynamics.reward.size + 1
    extended = Dynamics(
        np.append(dynamics.offsets, dynamics.offsets[-1] + [1, 2]),
        np.append(dynamics.successor, np.array([sink, sink + UNKNOWN_STATE], np.int32)),
        np.append(dynamics.probability, [1.0, 1.0]),
        np.append(dynamics.reward, [0.0, np.nan]),
    )
    rows = np.full((sink + 2, mdp.n_actions), unknown_row)
    rows[:sink][visits > 0] = np.flatnonzero(visits)
    rows[:sink][mdp.terminal] = rows[sink] = sink_row
    return Dynamics(*map(set_readonly, select_rows(extended, rows)))
