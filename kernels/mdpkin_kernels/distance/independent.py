"""The expected distance between independently drawn successors, for a vector of columns at a time.

That is two sparse products: the mean of the rows of d at one state's successors, and the mean of
that row at each column's successors. It takes m + n operations per entry, not m · n.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ..compiler import (
    LANE_COUNT,
    absolute_difference,
    add,
    allocate_padded,
    broadcast,
    component,
    count_trailing_zeros,
    gather,
    inlined,
    load,
    maximum,
    minimum,
    multiply,
    store,
)
from ..types import Floats, Ints, u64
from .packing import PackedModel, locate_reward
from .workspace import MAX_SEGMENTS, IterationContext, get_segment_width


@inlined
def compute_weighted_sum(
    values: Floats, offset: int, indices: Ints, weights: Floats, first: int, last: int
) -> Any:
    """In each lane, Σ weights · values[offset + indices] over the vectors in ``first:last``."""
    total = broadcast(0.0)
    for start in range(first, last, LANE_COUNT):
        total = add(total, multiply(load(weights, start), gather(values, offset, indices, start)))
    return total


@component
class IndependentCoupling(NamedTuple):
    """Holds the second model in sliced ELLPACK form: `LANE_COUNT` rows are interleaved."""

    slice_start: Ints
    successor: Ints  # uint32
    probability: Floats
    input_segments: Ints  # per segment: a bit mask of the segments that it reads
    mean_rows: Floats  # per action of the first model

    @classmethod
    def allocate(cls, n_actions: int, stride: int, row_count: int, size: int) -> Self:
        """`row_count` and `size` are the rows and the padded entries of the second model."""
        starts = np.empty(row_count // LANE_COUNT + 1, np.int64)
        inputs = np.empty(MAX_SEGMENTS, np.int64)
        entries = np.empty(size, np.uint32), np.empty(size)
        return cls(starts, *entries, inputs, allocate_padded(n_actions * stride))

    def load_columns(self, b: PackedModel) -> None:
        width, end = get_segment_width(b.n_states), 0
        for segment in range(MAX_SEGMENTS):
            self.input_segments[segment] = 0
        for first in range(0, b.n_actions * b.stride, LANE_COUNT):
            self.slice_start[u64(first // LANE_COUNT)], length, inputs = end, 0, 0
            for row in range(first, first + LANE_COUNT):
                length = maximum(b.offsets[u64(row + 1)] - b.offsets[u64(row)], length)
            for index in range(LANE_COUNT * length):
                row = u64(first + index % LANE_COUNT)
                entry, last = b.offsets[row] + index // LANE_COUNT, b.offsets[row + u64(1)] - 1
                self.successor[u64(end)] = successor = b.successor[u64(minimum(entry, last))]
                self.probability[u64(end)] = b.probability[u64(entry)] if entry <= last else 0.0
                inputs, end = inputs | 1 << successor // np.uint32(width), end + 1
            self.input_segments[u64(first % b.stride // width)] |= inputs
        self.slice_start[b.n_actions * b.stride // LANE_COUNT] = end

    def update_means(self, context: IterationContext, s: int, first: int, last: int) -> None:
        """Compute the columns ``first:last`` of the mean rows of state `s`."""
        a, stride, d = context.a, context.b.stride, context.d
        for action in range(a.n_actions):
            row = u64(action * a.stride + s)
            for t in range(first, last, LANE_COUNT):
                mean = broadcast(0.0)
                for entry in range(a.offsets[row], a.offsets[row + u64(1)]):
                    values = load(d, a.successor[u64(entry)] * stride + t)
                    mean = add(mean, multiply(broadcast(a.probability[u64(entry)]), values))
                store(self.mean_rows, action * stride + t, mean)

    def prepare_segment(self, context: IterationContext, s: int, segment: int, ready: int) -> int:
        """Compute the means that `segment` reads and the mask `ready` lacks. Returns both."""
        width = get_segment_width(context.b.n_states)
        missing = self.input_segments[u64(segment)] & ~ready
        ready |= missing
        while missing:  # one run of consecutive segments at a time
            first = count_trailing_zeros(missing)
            last = first + count_trailing_zeros(~(missing >> first))
            self.update_means(context, s, first * width, minimum(last * width, context.b.stride))
            missing = missing >> last << last
        return ready

    def compute_terms(
        self, context: IterationContext, s: int, t: int, action: int, other: int
    ) -> Any:
        """|r − r'| + c · E[d] for the columns from `t`, after `update_means`."""
        a, b = context.a, context.b
        index = u64((other * b.stride + t) // LANE_COUNT)
        first, last = self.slice_start[index], self.slice_start[index + u64(1)]
        mean = compute_weighted_sum(
            self.mean_rows, action * b.stride, self.successor, self.probability, first, last
        )
        gaps = absolute_difference(
            broadcast(a.reward[u64(action * a.stride + s)]),
            load(b.reward, locate_reward(b, s, t, other)),
        )
        return maximum(add(gaps, multiply(broadcast(context.config.c), mean)), broadcast(0.0))
