"""Distances under a user's cost."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings

import mdpkin as mk
from tests.helpers.distance_models import (
    KINDS,
    METRICS,
    compute_vectorized,
    distance_cases,
    make_corridor,
)
from tests.helpers.logs import estimate_model, make_machine
from tests.helpers.models import make_garnet, make_mazes
from tests.oracles import distances as oracle


def compute_reward_gaps(a, b):
    return abs(a.rewards[:, None] - b.rewards[None])


@pytest.mark.parametrize("kind", KINDS)
def test_matrix_matches_the_oracle(kind):
    @settings(max_examples=25)
    @given(distance_cases(kind, has_cost=True, is_same=kind == "bisimulation"))
    def check_case(case):
        result = mk.state_distances(*case.build_models(), **case.options)
        assert result.error_bound <= 1e-8 * case.scale
        assert abs(result.matrix - case.compute_expected()).max() <= result.error_bound + 1e-11

    check_case()


@settings(max_examples=15)
@given(distance_cases("bisimulation", has_cost=True))
def test_task_distances_match_the_oracle(case):
    expected = case.compute_expected()
    for metric in METRICS:
        actual = mk.distance(*case.build_models(), metric=metric, **case.options)
        assert actual == pytest.approx(getattr(oracle, f"compute_{metric}")(expected), 1e-6, 1e-10)


@pytest.mark.parametrize("rows", ["narrow", "wide"])
def test_reward_gaps_as_cost_give_the_ordinary_distance(rows):
    a, b = make_mazes("obstacle", 2, 6, 0.1)
    expected = mk.state_distances(a, b, c=0.9)
    actual = compute_vectorized(a, b, rows=rows, c=0.9, cost=compute_reward_gaps(a, b), workers=2)
    assert abs(actual.matrix - expected.matrix).max() <= actual.error_bound + expected.error_bound


@pytest.mark.parametrize("successor_count", [1, 3])
def test_cost_follows_the_actions_of_the_first_model(successor_count):
    a, b = (make_garnet(70, 2, successor_count, seed) for seed in (0, 1))
    options = {"actions": [1, 0], "reward_weight": 3.0, "c": 0.9}
    gaps = abs(a.rewards[:, None] - b.rewards[None, :, ::-1])
    actual, expected = (mk.state_distances(a, b, cost=cost, **options) for cost in (gaps, None))
    assert abs(actual.matrix - expected.matrix).max() <= actual.error_bound + expected.error_bound


def test_a_copy_need_not_be_at_distance_zero():
    corridor = make_corridor(60, 0.1)
    result = mk.state_distances(
        corridor, make_corridor(60, 0.1), cost=1.0 + np.eye(60), resolve=True
    )
    assert result.matrix.min() == pytest.approx(2)
    assert not result.coupling.diagonal().any()


def test_terminated_episode_keeps_the_cost_of_its_last_state():
    # State 0 terminates on entering state 1, from which the other episodes move on to state 2.
    a = mk.MDP.from_transitions(
        [0, 1, 2], [0, 0, 0], [1, 2, 2], [1, 1, 1], [5, 5, 5], [True, False, False]
    )
    b = mk.MDP.from_successors([[0]], [0.0])
    result = mk.state_distances(a, b, cost=[[1], [10], [100]], weights=([1, 1, 0], None))
    assert result.matrix.ravel() == pytest.approx([11, 110, 200])
    assert result.kantorovich == pytest.approx(60.5)
    assert result.get_transition_coupling(0, 0).toarray().ravel().tolist() == [0, 1, 0]


def test_estimates_differ_only_where_the_samples_do():
    machine = make_machine(0.1)
    cost = 1.0 - np.eye(machine.n_states)
    a, b, other = (
        estimate_model(
            make_machine(wear), 3000, seed, [0.9, 0.05, 0.05], state_labels=machine.state_labels
        )
        for seed, wear in enumerate((0.1, 0.1, 0.4))
    )
    assert (
        mk.distance(a, b, cost=cost)
        == 0
        < mk.distance(a.replace(visits=None), b.replace(visits=None), cost=cost)
    )
    assert mk.distance(a, other, cost=cost) == pytest.approx(
        mk.distance(machine, make_machine(0.4), cost=cost), 0.25
    )


def test_unsampled_row_has_only_its_immediate_cost():
    a = mk.MDP.from_samples([0], [0], [1.0], [1], n_states=2, unseen="stay")
    assert mk.state_distances(a, cost=np.full((2, 2), 4.0)).matrix.tolist() == [[6, 4], [4, 4]]


def test_result_does_not_depend_on_later_changes_to_cost():
    a, b = make_mazes("wall", 2, 4, 0.1)
    cost = compute_reward_gaps(a, b)
    expected = mk.state_distances(a, b, cost=cost).coupling
    result = mk.state_distances(a, b, cost=cost)
    cost[:] = cost[::-1]
    assert np.array_equal(pickle.loads(pickle.dumps(result)).coupling, expected)


@pytest.mark.parametrize(
    ("cost", "options", "message"),
    [
        (np.ones((3, 2)), {}, r"cost must have shape \(2, 3\), or \(2, 3, 2\).* not \(3, 2\)"),
        (np.ones((2, 3, 1)), {}, r"cost must have shape .* not \(2, 3, 1\)"),
        (np.ones((2, 3, 2)), {"kind": "lax"}, r'cost must have shape \(2, 3\) with kind="lax"'),
        ([[0, 0, 0], [0, -1, 0]], {}, r"not negative, but cost\[1, 1\] is -1"),
        ([[0, 0, np.nan], [0, 0, 0]], {}, r"cost\[0, 2\] is nan"),
        ([[0, np.inf, 0], [0, 0, 0]], {}, r"cost\[0, 1\] is inf"),
        (np.full((2, 3), 1e300), {}, "a cost of 1e.300 would overflow"),
        ("hamming", {}, "cost must be a rectangular array"),
    ],
)
def test_invalid_cost_is_refused(cost, options, message):
    a, b = make_garnet(2, 2, 1, 0), make_garnet(3, 2, 1, 0)
    with pytest.raises((ValueError, TypeError), match=message):
        mk.distance(a, b, cost=cost, **options)
