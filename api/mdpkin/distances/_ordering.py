"""The order in which a Gauss–Seidel sweep visits the states of a model."""

import numpy as np

from mdpkin_kernels.distance import sift_states
from mdpkin_kernels.types import Bools, Dynamics, Ints

from ..model import get_entry_rows, search_backwards

# Smaller models converge too fast to amortise the sifting, and larger ones have no full matrix.
_SIFTED_STATE_COUNTS = range(100, 2**16)
_MAX_SIFTED_DEGREE = 32  # the mean successors of a state; with more, all orders are about as good
_SIFTING_PASSES = 5  # more save few sweeps


def find_sweep_order(dynamics: Dynamics, is_atypical: Bools) -> Ints:
    """Distances propagate backwards from the atypical rewards, so a sweep follows that order.

    In the opposite order, a sweep would resolve only one more step of a deep chain.
    """
    n_states, reward = len(is_atypical), dynamics.reward
    if 0 < 2 * np.count_nonzero(is_atypical) <= n_states:
        return search_backwards(dynamics, np.array(is_atypical))
    # Each action may have its own typical reward, such as a fixed cost.
    is_known = reward > -np.inf
    typical = np.sort(np.where(is_known, reward, np.inf), axis=0)
    typical = typical[np.maximum(is_known.sum(axis=0) - 1, 0) // 2, np.arange(reward.shape[1])]
    is_seed = (is_known & (reward != typical)).any(axis=1)
    if not 0 < 2 * np.count_nonzero(is_seed) <= n_states and _should_sift(dynamics):
        return _order_successors_first(dynamics)
    # A search from a reset state would reach all others in one step, in no useful order.
    is_reset = np.bincount(dynamics.successor, minlength=n_states) >= n_states
    if 2 * np.count_nonzero(is_seed) <= n_states and (is_seed & ~is_reset).any():
        is_seed &= ~is_reset
    return search_backwards(dynamics, is_seed)


def _should_sift(dynamics: Dynamics) -> bool:
    """A model with local transitions keeps its order, which lets sweeps skip whole segments."""
    n_states, n_actions = dynamics.reward.shape
    if (
        n_states not in _SIFTED_STATE_COUNTS
        or len(dynamics.successor) > _MAX_SIFTED_DEGREE * n_states
    ):
        return False
    source = get_entry_rows(dynamics.offsets[::n_actions])
    return bool(np.abs(dynamics.successor - source).mean() > n_states / 4)  # a third if random


def _order_successors_first(dynamics: Dynamics) -> Ints:
    """With dense rewards, Gauss–Seidel converges faster if more inputs are already updated."""
    n_states, n_actions = dynamics.reward.shape
    source = get_entry_rows(dynamics.offsets[::n_actions])
    is_move = source != dynamics.successor
    source = source[is_move]
    target = dynamics.successor[is_move]
    probability = dynamics.probability[is_move]
    state = np.append(source, target)
    entries = np.argsort(state, kind="stable")
    offsets = np.append(0, np.bincount(state, minlength=n_states).cumsum())
    neighbor = np.append(target, source)[entries]
    weight = np.append(probability, -probability)[entries]
    position = np.arange(float(n_states))
    for _ in range(_SIFTING_PASSES):
        sift_states(offsets, neighbor, weight, position)
    return np.argsort(position, kind="stable")
