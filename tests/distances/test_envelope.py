"""The bounds from one deviation per state, and the sweep order, on models with deep states."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import mdpkin as mk
from mdpkin.distances import DistanceConfig, _envelope, has_entries_below
from mdpkin.distances._packing import get_layouts
from tests.helpers.models import make_forest, make_garnet, make_loss_queue
from tests.helpers.strategies import comparable_models


@pytest.fixture(autouse=True, scope="module")
def _bound_small_models():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_envelope, "_MIN_STATES", 1)
        patch.setattr(_envelope, "_SWEEPS_PER_STATE", 100)
        yield


@given(comparable_models(), st.sampled_from(["bisimulation", "lax"]))
def test_deviations_bound_every_distance(models, kind):
    (a, b), config = (model.build_model() for model in models), DistanceConfig(kind=kind)
    first, second = get_layouts([a], [b], config)
    u, v = _envelope._compute_deviation_pair(first, second, config)
    u, v = u[first.packed_index, None], v[second.packed_index]
    result = mk.state_distances(a, b, kind=kind)
    slack = result.error_bound + 1e-12 * (u + v)
    assert (abs(u - v) <= result.matrix + slack).all()
    assert (result.matrix <= u + v + slack).all()


@pytest.mark.parametrize("arrival", [0.3, 0.35, None], ids=["copy", "other", "self"])
@pytest.mark.parametrize("workers", [1, 3])
def test_estimates_change_no_digit_and_no_zero(monkeypatch, arrival, workers):
    models = make_loss_queue(90), arrival and make_loss_queue(90, arrival)
    warm = mk.state_distances(*models, resolve=True, workers=workers)
    monkeypatch.setattr(_envelope, "_MIN_STATES", 10**9)
    cold = mk.state_distances(*models, resolve=True, workers=workers)
    assert np.allclose(warm.matrix, cold.matrix, rtol=1e-7, atol=0)
    assert warm.n_iter < cold.n_iter


@pytest.mark.parametrize(("c", "expected"), [(0.02, True), (0.5, False)])
def test_underflow_is_predicted(c, expected):
    a, b, config = make_loss_queue(90), make_loss_queue(80, 0.35), DistanceConfig(c)
    assert has_entries_below(*get_layouts([a], [b], config), config, 1e-100) == expected
    assert (mk.state_distances(a, b, c=c, resolve=True).matrix.min() < 1e-100) == expected


def test_sweeps_follow_a_chain_with_action_costs():
    queue = make_loss_queue(20)
    queue = mk.MDP(queue.transition_matrix(), queue.rewards - [0.0, 0.1])
    layout = get_layouts([queue], [queue], DistanceConfig())[0]
    assert layout.farthest_first.tolist() == list(range(20))


def test_sweep_count_does_not_grow_with_the_depth_of_a_chain_with_resets():
    assert mk.state_distances(make_forest(120), make_forest(110), resolve=True).n_iter < 30


@pytest.mark.parametrize("successor_count", [1, 3])
def test_random_model_is_ordered_with_most_successors_first(successor_count):
    garnet = make_garnet(150, 2, successor_count, 0)
    index = get_layouts([garnet], [garnet], DistanceConfig())[0].packed_index
    states, _, successors, probabilities, *_ = garnet.to_transitions()
    assert sorted(index) == list(range(150))
    assert np.average(index[successors] > index[states], weights=probabilities) < 0.25  # 0.5 before
