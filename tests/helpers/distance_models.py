"""Models and strategies that the tests of `mdpkin.distances` share."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

import mdpkin as mk
from mdpkin.distances import _envelope, _workload
from tests.helpers.strategies import (
    ModelArrays,
    comparable_models,
    decimals,
    dense_arrays,
    model_arrays,
)
from tests.oracles.distances import compute_reward_range, compute_state_distances

KINDS = ["bisimulation", "lax", "mico"]
METRICS = ["hausdorff", "kantorovich"]

discounts = st.sampled_from([0.0, 0.3, 0.5, 0.9])


def state_weights(n_states):
    """Unnormalised weights with ties and zeros, of which at least one is positive."""
    return dense_arrays(n_states, st.sampled_from([1, 0, 2])).filter(np.any)


class DistanceCase(NamedTuple):
    """The arguments of a distance, as the oracle takes them."""

    a: ModelArrays
    b: ModelArrays
    c: float
    kind: str
    cost: np.ndarray | None

    def build_models(self):
        a = self.a.build_model()
        return a, a if self.b is self.a else self.b.build_model()

    @property
    def options(self):
        return {"c": self.c, "kind": self.kind, "cost": self.cost}

    @property
    def scale(self):
        """What `tol` is a fraction of."""
        return compute_reward_range(self.a, self.b) if self.cost is None else self.cost.max()

    def compute_expected(self):
        return compute_state_distances(self.a, self.b, **self.options)


@st.composite
def distance_cases(draw, kind, has_cost=None, is_same=False, **options):
    """Every shape of cost that `kind` takes. With `is_same`, a model may meet itself."""
    if kind == "bisimulation":
        a, b = draw(comparable_models(max_states=5, **options))
    else:
        is_lax = kind == "lax"
        models = model_arrays(None if is_lax else 1, max_states=4, masked=is_lax, **options)
        a, b = draw(models), draw(models)
    b, cost = a if is_same and draw(st.booleans()) else b, None
    if draw(st.booleans()) if has_cost is None else has_cost:
        shape = len(a.R), len(b.R)
        shape += a.R.shape[1:] if kind != "lax" and draw(st.booleans()) else ()
        cost = draw(dense_arrays(shape, draw(st.sampled_from([st.integers(0, 1), decimals(0, 3)]))))
        cost = cost + cost.swapaxes(0, 1) if b is a and draw(st.booleans()) else cost
    return DistanceCase(a, b, draw(discounts), kind, cost)


def compute_vectorized(*models, rows="narrow", **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_workload, "_MIN_VECTORIZED_WORK", 0)
        patch.setattr(_workload, "_SECONDS_PER_WORKER", 1e-12)
        patch.setattr(_envelope, "_MIN_STATES", 8)
        if rows == "wide":
            patch.setattr(_workload, "MAX_TABLEAU_SIDE", 0)
        return mk.state_distances(*models, **options)


def append_state(arrays, transitions, rewards):
    """Add a state that no other state reaches. `transitions` has an entry for the new state too."""
    P = np.pad(arrays.P, [(0, 1), (0, 0), (0, 1)])
    P[-1] = transitions
    return ModelArrays(P, np.vstack([arrays.R, rewards]), arrays.terminal)


def make_corridor(length, slip=0.0, blocked_state=None):
    """Actions left and right, with the goal at state 0. In `blocked_state`, left is a self-loop."""
    P = np.zeros((length, 2, length))
    for state in range(length):
        left, right = max(state - 1, 0), min(state + 1, length - 1)
        for action, successor in enumerate((state if state == blocked_state else left, right)):
            np.add.at(P[state, action], [successor, left, right], [1 - slip, slip / 2, slip / 2])
    R = P[:, :, 0].copy()
    R[0] = 0
    return mk.MDP(P, R, terminal=[0])


def make_redundant_system(part_count, failure_probability):
    """Parts that fail independently, with the reward −1 once all have failed."""
    part = np.array([[1 - failure_probability, failure_probability], [0, 1]])
    P = reduce(np.kron, [part] * part_count)
    return mk.MDP(P[:, None], -1.0 * (np.arange(len(P)) == len(P) - 1))
