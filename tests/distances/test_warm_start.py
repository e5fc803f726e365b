"""A starting matrix changes the number of sweeps, and never the result."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import mdpkin as mk
from tests.helpers.distance_models import KINDS, compute_vectorized, distance_cases
from tests.helpers.models import make_garnet, make_mazes
from tests.helpers.strategies import decimals, dense_arrays


@pytest.mark.parametrize("kind", KINDS)
def test_any_start_gives_the_oracle_result(kind):
    @settings(max_examples=25)
    @given(distance_cases(kind), st.data())
    def check_case(case, data):
        expected = case.compute_expected()
        noise = data.draw(
            dense_arrays(expected.shape, st.sampled_from([0, 1e-7, np.inf]) | decimals(-9, 9))
        )
        result = mk.state_distances(*case.build_models(), **case.options, d0=expected + noise)
        assert result.error_bound <= 1e-8 * case.scale
        assert abs(result.matrix - expected).max() <= result.error_bound + 1e-11

    check_case()


@pytest.mark.parametrize("slip", [0.0, 0.1])
@pytest.mark.parametrize("model_count", [1, 2])
def test_random_start_on_several_threads(slip, model_count):
    models = make_mazes("obstacle", model_count, 7, slip)
    expected = mk.state_distances(*models, c=0.9)
    d0 = 3 * np.random.default_rng(0).random(expected.matrix.shape)
    actual = compute_vectorized(*models, c=0.9, d0=d0, workers=3)
    assert abs(actual.matrix - expected.matrix).max() <= actual.error_bound + expected.error_bound
    assert actual.kantorovich == pytest.approx(expected.kantorovich, 1e-6, 0)


@pytest.mark.parametrize(
    "make_models",
    [
        lambda: make_mazes("wall", 2, 6),
        lambda: make_mazes("wall", 2, 6, 0.2),
        lambda: [make_garnet(20, 2, 3, seed) for seed in (0, 1)],
        lambda: [mk.MDP.from_gymnasium(f"CliffWalking{name}-v1") for name in ("", "Slippery")],
    ],
    ids=["deterministic", "terminal state", "endless", "no terminal state"],
)
def test_earlier_result_needs_few_sweeps(make_models):
    models, options = make_models(), {"c": 0.9, "reward_weight": 0.1}
    cold = mk.state_distances(*models, **options, tol=1e-10)
    assert mk.state_distances(*models, **options, d0=cold).n_iter <= 2 < cold.n_iter


def test_resolved_zeros_stay_exact():
    (maze,) = make_mazes("wall", 1, 4, 0.1)
    assert not mk.state_distances(maze, d0=np.ones((16, 16)), resolve=True).matrix.diagonal().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"d0": np.zeros((3, 2))}, r"d0 must have shape \(2, 3\).* not \(3, 2\)"),
        ({"d0": [[0, 0, 0], [0, 0, np.nan]]}, r"d0\[1, 2\] is nan"),
        ({"d0": np.zeros((2, 3)), "mean_change": 0.01}, "d0 must be None with mean_change"),
    ],
)
def test_invalid_start_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mk.state_distances(make_garnet(2, 2, 1, 0), make_garnet(3, 2, 1, 0), **options)
