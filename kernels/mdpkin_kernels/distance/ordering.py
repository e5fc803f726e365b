"""A local search for an order of the states in which most transitions lead to an earlier state."""

import numpy as np

from ..compiler import kernel, minimum
from ..types import Floats, Ints, u64


@kernel
def sift_states(offsets: Ints, neighbor: Ints, weight: Floats, position: Floats) -> None:
    """Move each state to the `position` that maximises the weight of its earlier neighbours.

    A successor has its probability as `weight`, and a predecessor the negative of its probability.
    """
    for state in range(len(position)):
        first, last, max_gain = offsets[state], offsets[state + 1], -np.inf
        for candidate in range(first, last):
            if weight[u64(candidate)] < 0:
                continue
            lower, gain = position[u64(neighbor[u64(candidate)])], 0.0
            upper = lower + len(position) / (last - first)  # the mean gap between neighbours
            for entry in range(first, last):
                other = position[u64(neighbor[u64(entry)])]
                gain += weight[u64(entry)] if other <= lower else 0.0
                upper = minimum(other, upper) if other > lower else upper
            if gain > max_gain:
                max_gain, position[state] = gain, (lower + upper) / 2
