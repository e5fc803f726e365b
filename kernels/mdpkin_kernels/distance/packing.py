"""A model in the layout of the distance kernels, alone or in a batch."""

from typing import NamedTuple

import numpy as np

from ..compiler import component, helper, inlined, kernel, maximum
from ..types import Dynamics, Floats, Ints, Records, get_record_dtype, i64, u64

# An estimated model has two sinks: the terminal state 0, and the successor of unsampled rows.
UNKNOWN_STATE, ESTIMATED_SINK_COUNT = 1, 2


@component
class PackedModel(NamedTuple):
    """A CSR matrix whose row ``action * stride + state`` is a transition distribution.

    The last state is repeated up to `stride`, a multiple of `LANE_COUNT`. An unavailable action
    repeats an available one, which changes no distance. A row's likeliest successor comes first.
    An unsampled row has the reward NaN, and leads to `UNKNOWN_STATE`.

    The immediate part of a term is ``abs(a.reward[row] - b.reward[locate_reward(b, ...)])``. So a
    user's cost needs no kernel of its own: `a` gets the rewards 0, and `b` the cost of each pair.
    """

    n_states: int  # including the sinks, which come first
    n_sink_states: int  # 1 if the model can terminate, 0 if not, or `ESTIMATED_SINK_COUNT`
    stride: int
    n_actions: int
    max_row_nnz: int
    offsets: Ints  # int64
    successor: Ints  # uint32
    mass: Ints  # int64: the probability times 2**mass_bits, rounded
    probability: Floats
    reward: Floats
    sorted_rewards: Floats  # without NaN; they may repeat
    reward_action_step: int  # `stride`, or 0 for a cost that does not depend on the action
    reward_state_step: int  # per state of the other model: 0, except for a cost


class ModelHeader:
    """The scalar fields of a `PackedModel`, and its start in each array of a `ModelBatch`."""

    n_states: int
    n_sink_states: int
    stride: int
    n_actions: int
    max_row_nnz: int
    first_offset: int
    first_entry: int
    first_row: int
    first_sorted_reward: int
    first_state: int


MODEL_HEADER = get_record_dtype(ModelHeader)


class ModelBatch(NamedTuple):
    """Concatenated `PackedModel` arrays, so that one kernel call can compare many models."""

    headers: Records  # `MODEL_HEADER`, with a last record that holds the ends of the arrays
    offsets: Ints
    successor: Ints
    mass: Ints
    probability: Floats
    reward: Floats
    sorted_rewards: Floats
    weight: Floats  # of each state in a task distance


@helper
def unpack_model(batch: ModelBatch, index: int) -> PackedModel:
    header, end = batch.headers[index], batch.headers[index + 1]
    entries = slice(header.first_entry, end.first_entry)
    return PackedModel(
        header.n_states,
        header.n_sink_states,
        header.stride,
        header.n_actions,
        header.max_row_nnz,
        batch.offsets[header.first_offset : end.first_offset],
        batch.successor[entries],
        batch.mass[entries],
        batch.probability[entries],
        batch.reward[header.first_row : end.first_row],
        batch.sorted_rewards[header.first_sorted_reward : end.first_sorted_reward],
        header.stride,
        0,
    )


@inlined
def locate_reward(b: PackedModel, s: int, t: int, action: int) -> int:
    """The index in ``b.reward`` for the term of `action` at the entry (s, t)."""
    return s * b.reward_state_step + action * b.reward_action_step + t


@helper
def append_entry(
    model: PackedModel, row_start: int, size: int, successor: int, probability: float, unit: float
) -> int:
    """Append to the last row, unless the arrays are full. Returns ``size + 1``."""
    successors, masses, probabilities = model.successor, model.mass, model.probability
    if size < len(masses):
        mass, index = maximum(1, i64(np.rint(probability / unit))), size
        if size > row_start and mass > masses[row_start]:
            masses[size], successors[size] = masses[row_start], successors[row_start]
            probabilities[size], index = probabilities[row_start], row_start
        masses[index], successors[index], probabilities[index] = mass, successor, probability
    return size + 1


@kernel
def fill_packed_model(
    dynamics: Dynamics, rows: Ints, packed_index: Ints, unit: float, model: PackedModel
) -> None:
    """Copy the transitions in `rows` of `dynamics`, renumbering states by `packed_index`."""
    size = i64(0)
    for index in range(len(rows)):
        model.offsets[index] = start = size
        for entry in range(dynamics.offsets[rows[index]], dynamics.offsets[rows[index] + 1]):
            successor = packed_index[dynamics.successor[entry]]
            size = append_entry(model, start, size, successor, dynamics.probability[entry], unit)
    model.offsets[len(rows)] = size


@inlined
def has_self_loop(model: PackedModel, state: int) -> bool:
    has_loop = False
    for row in range(state, len(model.offsets) - 1, model.stride):
        for entry in range(model.offsets[u64(row)], model.offsets[u64(row + 1)]):
            has_loop |= model.successor[u64(entry)] == state
    return has_loop
