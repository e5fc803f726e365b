"""The coupling of two next-state distributions."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import mdpkin as mk
from tests.helpers.distance_models import KINDS, distance_cases
from tests.oracles import distances as oracle


@pytest.mark.parametrize("kind", KINDS)
def test_coupling_has_both_marginals_and_attains_the_term(kind):
    @settings(max_examples=25)
    @given(distance_cases(kind), st.data())
    def check_case(case, data):
        result = mk.state_distances(*case.build_models(), **case.options, reward_weight=2.0)
        (P, R) = oracle.make_absorbing(case.a)
        (Q, S) = oracle.make_absorbing(case.b)
        d = result.matrix
        s, t = (data.draw(st.integers(0, size - 1)) for size in d.shape)
        action = data.draw(st.sampled_from(np.flatnonzero(case.a.R[s] > -np.inf).tolist()))
        if case.cost is not None and s in case.a.terminal:
            action = int((-np.inf < case.a.R).sum(axis=0).argmax())  # one that other states have
        coupling = result.get_transition_coupling(s, t, action).toarray()

        def compute_term(other, successor_cost):
            return (case.cost is None) * 2 * abs(
                R[s, action] - S[t, other]
            ) + case.c * successor_cost

        others = np.flatnonzero(S[t] > -np.inf) if kind == "lax" else [action]
        costs = {
            x: P[s, action] @ d @ Q[t, x]
            if kind == "mico"
            else oracle.compute_transport_cost(P[s, action], Q[t, x], d)
            for x in others
        }
        matching = [x for x in others if np.allclose(coupling.sum(axis=0), Q[t, x], 0, 1e-14)]
        assert coupling.min() >= 0
        assert np.allclose(coupling.sum(axis=1), P[s, action], 0, 1e-14)
        assert np.vdot(coupling, d) == pytest.approx(costs[matching[0]], abs=1e-6)
        terms = {x: compute_term(x, costs[x]) for x in others}
        assert min(terms[x] for x in matching) <= min(terms.values()) + 1e-6

    check_case()


def test_states_and_actions_by_name():
    east, west = mk.grids.parse("S.G"), mk.grids.parse("G.S")
    result = mk.state_distances(east, west, kind="lax")

    def list_next_states(*actions):
        return np.argwhere(
            result.get_transition_coupling((0, 1), (0, 1), *actions).toarray()
        ).tolist()

    assert list_next_states("right") == [[2, 0]]
    assert list_next_states("right", "right") == [[2, 2]]


def test_mapped_action_is_the_default():
    a = mk.MDP.from_successors([[0, 1], [0, 1]], [0.0, 1.0])
    coupling = mk.state_distances(a, a, actions=[1, 0]).get_transition_coupling(0, 0, 0)
    assert coupling.toarray().tolist() == [[0, 1], [0, 0]]


def test_sink_is_shared_among_the_states_that_terminate():
    lake = mk.MDP.from_gymnasium("FrozenLake-v1")
    coupling = mk.state_distances(lake).get_transition_coupling(6, 14, "down")  # between two holes
    P = lake.transition_matrix().toarray().reshape(16, 4, 16)
    assert np.allclose(coupling.sum(axis=1), P[6, 1])
    assert np.allclose(coupling.sum(axis=0), P[14, 1])


def test_invalid_arguments_are_refused():
    a = mk.MDP.from_successors([[0, 1], [1, 1]], [[0.0, -np.inf], [1.0, 2.0]])
    get_coupling = mk.state_distances(a, kind="lax").get_transition_coupling
    with pytest.raises(ValueError, match="state 0, action 1 is unavailable"):
        get_coupling(0, 1, 1)
    with pytest.raises(ValueError, match="other_state must be from 0 to 1, not 2"):
        get_coupling(0, 2, 0)
    with pytest.raises(TypeError, match="action is required, since the model has 2 actions"):
        get_coupling(0, 0)
    estimate = mk.MDP.from_samples([0], [0], [1.0], [1], n_states=2)
    with pytest.raises(ValueError, match="state 1, action 0 has no sample"):
        mk.state_distances(estimate).get_transition_coupling(0, 1)
