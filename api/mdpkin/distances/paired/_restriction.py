"""Restricts a model to the states that can affect the distances of some of them.

All other states become one absorbing *exterior* state with the typical rewards. If a state x is
first reached after k steps, replacing it changes a distance by at most c**k times its deviation.
"""

import numpy as np

from mdpkin_kernels.distance import PackedModel
from mdpkin_kernels.types import Bools, Floats, Ints

from ...model import take_rows
from .._packing import Layout, pad_states


def find_relevant_states(
    model: PackedModel, roots: Ints, deviations: Floats, c: float, max_error: float
) -> Bools:
    """A breadth-first search that excludes a state if that adds an error of at most `max_error`."""
    is_seen, is_relevant = np.zeros((2, model.n_states), bool)
    frontier = np.unique(roots)
    discount = 1.0
    first_rows = model.stride * np.arange(model.n_actions)
    while len(frontier):
        is_seen[frontier] = True
        frontier = frontier[discount * deviations[frontier] > max_error]
        is_relevant[frontier] = True
        successors = model.successor[
            take_rows(model.offsets, (first_rows[:, None] + frontier).ravel())[1]
        ]
        frontier, discount = np.unique(successors[~is_seen[successors]]), discount * c
    is_relevant[: model.n_sink_states] = True
    return is_relevant


def restrict_layout(layout: Layout, is_relevant: Bools, typical: Floats) -> tuple[Layout, Ints]:
    """Also returns the new index of each packed state. The result serves only the iteration."""
    model, exterior = layout.packed, layout.packed.n_sink_states
    if is_relevant.all():
        return layout, np.arange(model.n_states)
    states = np.insert(np.flatnonzero(is_relevant), exterior, 0)  # 0 is a placeholder
    new_index = np.full(model.n_states, exterior)
    new_index[is_relevant] = np.delete(np.arange(len(states)), exterior)

    padded = pad_states(len(states))
    rows = states[padded] + model.stride * np.arange(model.n_actions)[:, None]
    offsets, entries = take_rows(model.offsets, rows.ravel())
    is_exterior = np.tile(padded == exterior, model.n_actions).repeat(np.diff(offsets))
    successor = np.where(is_exterior, exterior, new_index[model.successor[entries]])
    packed = model._replace(
        n_states=len(states),
        stride=len(padded),
        offsets=offsets,
        successor=successor.astype(np.uint32),
        mass=model.mass[entries],
        probability=model.probability[entries],
        reward=np.where(padded == exterior, typical[:, None], model.reward[rows]).ravel(),
        reward_action_step=len(padded),
    )
    model_state = layout.model_state[states]
    model_state[exterior] = -1
    return layout._replace(
        packed=packed, packed_index=np.flatnonzero(model_state >= 0), model_state=model_state
    ), new_index
