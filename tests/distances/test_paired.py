"""Distances of listed pairs. Small models would use the matrix, so the tests force each method."""

import math
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import mdpkin as mk
from mdpkin._runtime import resource_limits
from mdpkin.distances.paired import _matrix, _prior, _search, _solver
from tests.helpers.distance_models import KINDS, distance_cases, make_corridor
from tests.helpers.logs import estimate_model, make_machine
from tests.helpers.models import make_garnet, make_mazes, make_two_reward_corridor

METHODS = ["search", "restriction"]


@contextmanager
def force_method(method, has_deviations=True):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_search, "_SETUP_SECONDS", -math.inf)
        patch.setattr(_search, "_MIN_BUCKET_COUNT", 4)
        patch.setattr(_prior, "_MAX_ATYPICAL_FRACTION", 1 if has_deviations else -1)
        patch.setattr(_solver, "_RESTRICTION_SECONDS", math.inf if method == "search" else -1)
        patch.setattr(_matrix.MatrixJob, "estimate_seconds", lambda _: -1)
        yield


def draw_pairs(a, b, count=20):
    return np.random.default_rng(0).integers([a.n_states, b.n_states], size=(count, 2))


def assert_matches_matrix(a, b, pairs, tol=1e-8, **options):
    """Both models' rewards, or the costs, must span at most 1."""
    expected = mk.state_distances(a, b, tol=1e-11, **options).matrix[tuple(pairs.T)]
    actual = mk.paired_state_distances(a, b, pairs=pairs, tol=tol, **options)
    assert abs(actual - expected).max() <= tol + 1e-11


@pytest.mark.parametrize("kind", KINDS)
def test_every_method_matches_the_oracle(kind):
    @settings(max_examples=30)
    @given(distance_cases(kind, is_same=kind == "bisimulation"), st.sampled_from([1e-8, 1e-2]))
    def check_case(case, tol):
        expected, models = case.compute_expected(), case.build_models()
        pairs = list(np.ndindex(expected.shape))
        results = [mk.paired_state_distances(*models, pairs=pairs, tol=tol, **case.options)]
        for method, has_deviations in (("search", True), ("search", False), ("restriction", True)):
            with force_method(method, has_deviations):
                results.append(
                    mk.paired_state_distances(*models, pairs=pairs, tol=tol, **case.options)
                )
        assert abs(np.array(results) - expected.ravel()).max() <= tol * case.scale + 1e-11

    check_case()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("slip", [0.0, 0.1])
@pytest.mark.parametrize("tol", [1e-8, 1e-3])
def test_deep_models_are_cut_within_the_tolerance(method, slip, tol):
    a, b = make_corridor(120, slip), make_corridor(100, slip, blocked_state=9)
    pairs, cost = draw_pairs(b, b, 8) // 3, np.random.default_rng(0).random((120, 100, 2))
    with force_method(method):
        assert_matches_matrix(a, b, pairs, tol)
        assert_matches_matrix(a, a, pairs, tol)
        assert_matches_matrix(a, b, pairs, tol, cost=cost)


@pytest.mark.parametrize("method", METHODS)
def test_estimated_models_match_the_matrix(method):
    a, b = (estimate_model(make_machine(wear), 40, 0) for wear in (0.1, 0.5))
    pairs = draw_pairs(a, b)
    with force_method(method):
        actual = mk.paired_state_distances(a, b, pairs=pairs)
    assert actual == pytest.approx(mk.state_distances(a, b).matrix[tuple(pairs.T)], abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_huge_penalty_does_not_loosen_other_distances(method):
    corridor = make_two_reward_corridor(40, 0.1)
    pairs = draw_pairs(corridor, corridor)
    with force_method(method):
        assert_matches_matrix(corridor, corridor, pairs)


def test_search_ends_on_slowly_mixing_cycles():
    a, b = (make_garnet(3, 1, 3, seed) for seed in (0, 1))
    with force_method("search", has_deviations=False):
        actual = mk.paired_state_distances(a, b, pairs=[(0, 0)], c=0.99)
    assert actual == pytest.approx(mk.state_distances(a, b, c=0.99).matrix[0, 0], abs=2e-8)


@pytest.fixture
def limit_memory(monkeypatch):
    def set_limit(byte_count):
        monkeypatch.setattr(resource_limits, "_MIN_CHECKED_BYTES", 0)
        for module in (resource_limits, _solver):
            monkeypatch.setattr(module, "get_available_memory", lambda: byte_count)

    return set_limit


def test_model_whose_matrix_does_not_fit(limit_memory):
    a, b = (make_garnet(1000, 3, 1, seed) for seed in (0, 1))
    pairs = draw_pairs(a, b, 50)
    expected = mk.state_distances(a, b).matrix[tuple(pairs.T)]
    limit_memory(2**20)
    results = [mk.paired_state_distances(a, b, pairs=pairs, workers=count) for count in (1, 3, 3)]
    assert abs(results - expected).max() <= 2e-8
    assert np.array_equal(results[1], results[2])


def test_pairs_get_their_own_matrices_if_the_search_does_not_fit(limit_memory, monkeypatch):
    corridor = make_corridor(900, 0.1)
    pairs = np.array([[100, 400], [700, 250], [550, 850]])
    cost = np.random.default_rng(0).random((900, 900)).round()
    expected = mk.paired_state_distances(corridor, pairs=pairs, cost=cost)
    monkeypatch.setattr(_search, "_MIN_BUCKET_COUNT", 4)
    monkeypatch.setattr(_search, "fits_in_memory", lambda byte_count: byte_count < 10**4)
    monkeypatch.setattr(_solver, "fits_in_memory", lambda _: False)
    assert mk.paired_state_distances(corridor, pairs=pairs, cost=cost) == pytest.approx(
        expected, abs=2e-8
    )


def test_job_that_cannot_fit_is_refused_with_both_figures(limit_memory, monkeypatch):
    garnet = make_garnet(20_000, 2, 4, 0)
    monkeypatch.setattr(_search, "_MIN_PREDICTED_BUCKET_COUNT", 2**15)
    limit_memory(2**28)
    with pytest.raises(
        MemoryError,
        match=r"GiB of memory for a search, or 8\.9. GiB for the matrix .* 0\.25 GiB is available",
    ):
        mk.paired_state_distances(garnet, pairs=[(0, 1)], c=0.9)


def test_pairs_in_every_form():
    (maze,) = make_mazes("wall", 1, 3)
    expected = 2 * mk.state_distances(maze).matrix[[7, 5], [1, 8]]
    for pairs in (
        [(7, 1), (5, -1)],
        zip([7, 5], [1, 8], strict=True),
        [((2, 1), (0, 1)), (5, (2, 2))],
        np.array([[7.0, 1], [5, 8]]),
    ):
        assert mk.paired_state_distances(maze, pairs=pairs, reward_weight=2) == pytest.approx(
            expected
        )
    assert mk.paired_state_distances(maze, pairs=[]).shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": [0, 1]}, r"pairs must have shape \(n, 2\).* not \(2,\)"),
        ({"pairs": [(0, 1, 2), (0, 1, 2)]}, r"pairs must have shape \(n, 2\).* not \(2, 3\)"),
        ({"pairs": [(0, 1), (1, 3)]}, r"pairs\[1\]\[1\] must be a state from 0 to 2, not 3"),
        ({"pairs": [(0, 0.5)]}, "pairs must hold integers"),
        ({"pairs": [(0, 1)], "cost": np.ones((2, 2))}, r"cost must have shape \(3, 3\)"),
        ({"pairs": [], "kind": "mico"}, "takes models with one action"),
        ({"pairs": [(0, 1)], "c": 1 - 1e-9}, "cannot reach tol"),
    ],
)
def test_invalid_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mk.paired_state_distances(make_garnet(3, 2, 1, 0), **options)
