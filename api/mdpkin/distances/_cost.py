"""A user's cost in place of the reward gap: its validation, and its layout in the kernels."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mdpkin_kernels.distance import PackedModel
from mdpkin_kernels.types import Floats, Ints

from .._runtime import check_memory
from .._validation import check_numeric_array
from ..model import MDP
from ._config import DistanceConfig, PairCost
from ._copying import copy_entries
from ._packing import MAX_DISTANCE, Layout, pad_states


def add_cost(
    config: DistanceConfig, cost: ArrayLike | None, a: MDP, b: MDP, *, copy: bool | None = None
) -> DistanceConfig:
    """Validate a `cost=` argument. `copy` is as in `numpy.array`."""
    if cost is None:
        return config
    given, shape = check_numeric_array("cost", cost), (a.n_states, b.n_states)
    if given.shape not in (shape, (*shape, a.n_actions)):
        raise ValueError(
            f"cost must have shape {shape}, or {(*shape, a.n_actions)} to depend on the action, "
            f"not {given.shape}"
        )
    if given.ndim == 3 and config.kind == "lax":
        raise ValueError(
            f'cost must have shape {shape} with kind="lax", whose actions do not correspond, '
            f"not {given.shape}"
        )
    check_memory(16 * given.size, f"A cost of shape {given.shape}")
    table = np.array(given, np.float64, copy=copy, order="C")
    maximum = float(table.max())
    if not (table.min() >= 0 and maximum < np.inf):
        index = np.unravel_index(np.argmin((table >= 0) & (table < np.inf)), table.shape)
        raise ValueError(
            "cost must be finite and not negative, "
            f"but cost{list(map(int, index))} is {table[index]}"
        )
    if maximum * max(1.0, config.reward_weight) > MAX_DISTANCE * (1 - config.c):
        raise ValueError(f"a cost of {maximum:g} would overflow the distances: scale cost down")
    min_positive = float(table.min(where=table > 0, initial=maximum))
    return replace(config, cost=PairCost(table.reshape(*shape, -1), min_positive, maximum))


def is_symmetric_pair(first: Layout, second: Layout, cost: PairCost | None) -> bool:
    """Whether d(s, t) = d(t, s)."""
    return first is second and (
        cost is None or np.array_equal(cost.table, cost.table.swapaxes(0, 1))
    )


def count_cost_bytes(first: Layout, second: Layout, cost: PairCost | None) -> int:
    depth = 0 if cost is None else cost.table.shape[2]
    return 8 * first.packed.n_states * second.packed.stride * depth


def pack_models(
    first: Layout, second: Layout, config: DistanceConfig
) -> tuple[PackedModel, PackedModel]:
    """Both packed models, with the cost, if any, in place of their rewards."""
    a, b, cost = first.packed, second.packed, config.cost
    if cost is None:
        return a, b
    check_memory(count_cost_bytes(first, second, cost), "The packed copy of cost")
    actions = first.actions if cost.table.shape[2] > 1 else (0,)
    table = pack_table(cost.table, first.model_state, second, actions, config.workers)
    a = a._replace(reward=np.zeros(len(a.reward)), sorted_rewards=np.zeros(1))
    return a, b._replace(
        reward=table.ravel(),
        sorted_rewards=np.array([cost.min_positive, cost.maximum]),
        reward_action_step=b.stride if len(actions) > 1 else 0,
        reward_state_step=len(actions) * b.stride,
    )


def pack_table(
    table: Floats,
    row_states: Ints,
    second: Layout,
    actions: tuple[int, ...],
    workers: int | None,
    out: Floats | None = None,
) -> Floats:
    """Convert a contiguous (S, S', A) to (rows, `actions`, packed columns). A sink gets 0."""
    b, depth = second.packed, table.shape[2]
    column_states = second.model_state[pad_states(b.n_states)]
    columns = (depth * np.maximum(column_states, 0) + np.array(actions)[:, None]).ravel()
    out = np.empty(len(row_states) * len(columns)) if out is None else out
    copy_entries(table.ravel(), table[0].size, np.maximum(row_states, 0), columns, out, workers)
    packed = out.reshape(len(row_states), len(actions), b.stride)
    packed[row_states < 0] = packed[:, :, column_states < 0] = 0.0
    return packed
