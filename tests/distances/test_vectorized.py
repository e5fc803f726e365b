"""The updater for large stochastic jobs, here forced on small ones that the oracle can check."""

import numpy as np
import ot
import pytest
from hypothesis import given, settings, strategies as st

import mdpkin as mk
from mdpkin.distances import _vectorized_workspace
from mdpkin_kernels import transport
from mdpkin_kernels.distance.vectorized import narrow_rows
from tests.helpers.distance_models import compute_vectorized, discounts, make_corridor
from tests.helpers.models import make_garnet, make_library, make_mazes
from tests.helpers.strategies import comparable_models, dense_arrays, make_random_arrays
from tests.oracles import distances as oracle

# Each combination compiles for several seconds, and the two choices are independent.
VARIANTS = [("bisimulation", "narrow"), ("lax", "narrow"), ("bisimulation", "wide")]


def assert_agrees_with_plain_updater(*models, rows="narrow", **options):
    actual = compute_vectorized(*models, rows=rows, **options)
    expected = mk.state_distances(*models, **options)
    assert abs(actual.matrix - expected.matrix).max() <= actual.error_bound + expected.error_bound
    return actual.matrix, expected.matrix


@st.composite
def transport_problems(draw):
    """Masses with ties, and costs with ties and very different scales."""
    m, n = draw(st.integers(1, 8)), draw(st.integers(1, 8))
    masses = [draw(dense_arrays(size, st.integers(1, 4))) for size in (m, n)]
    cost = draw(dense_arrays((m, n), st.sampled_from([0, 1, 2, 0.3, 1e-9, 1e6]) | st.floats(0, 1)))
    return masses[0] * masses[1].sum(), masses[1] * masses[0].sum(), cost.astype(float)


@given(transport_problems())
def test_tableau_agrees_with_pot(problem):
    supply, demand, cost = problem
    (m, n), tableau = cost.shape, transport.allocate_tableau(0)
    columns = cost[np.where(np.arange(8) < m, np.arange(8), 0)].T
    tableau.cost[: 8 * n], tableau.masses[: m + n] = columns.ravel(), [*supply, *demand]
    transport.build_start_basis(tableau, columns.min(axis=0), m, n)
    total = transport.optimize_tableau(tableau, 0, m, n, cost.max())[1]
    plan, arcs = np.zeros((m, n)), tableau.arcs[: m + n - 1]
    plan[arcs & 7, arcs >> 3 & 7] = tableau.flows[: m + n - 1] >> transport.GUARD_BITS
    assert (plan.sum(axis=1).tolist(), plan.sum(axis=0).tolist()) == (list(supply), list(demand))
    assert plan.min() >= 0
    assert total == pytest.approx((plan * cost).sum())
    assert total <= ot.emd2(1.0 * supply, 1.0 * demand, cost) * (1 + 1e-12)


@pytest.mark.parametrize(("kind", "rows"), VARIANTS)
@settings(max_examples=20)
@given(comparable_models(), discounts, st.integers(1, 3))
def test_residual_proves_the_error_bound(kind, rows, models, c, workers):
    a, b = (model.build_model() for model in models)
    result = compute_vectorized(a, b, rows=rows, c=c, kind=kind, workers=workers)
    residual = abs(oracle.apply_sweep(result.matrix, *models, c, kind) - result.matrix).max()
    assert residual <= (1 - c) * result.error_bound


@pytest.mark.parametrize(("kind", "rows"), VARIANTS)
@pytest.mark.parametrize("c", [0.5, 0.99])
@pytest.mark.parametrize("workers", [1, 3])
def test_mazes_and_garnets_agree_with_the_plain_updater(kind, rows, c, workers):
    garnets = [make_garnet(n_states, 3, 8, n_states) for n_states in (21, 30)]
    for models in make_mazes("obstacle", 2, 8, 0.2), garnets:
        assert_agrees_with_plain_updater(*models, rows=rows, kind=kind, c=c, workers=workers)


@pytest.mark.parametrize(("kind", "rows"), VARIANTS)
def test_small_entries_keep_six_digits_and_bisimilar_states_keep_zero(kind, rows):
    a, b = make_corridor(70, 0.1), make_corridor(70, 0.1, blocked_state=60)
    options = {"rows": rows, "kind": kind, "c": 0.3, "resolve": True}
    actual, expected = assert_agrees_with_plain_updater(a, b, **options)
    assert expected[expected > 0].min() < 1e-30
    assert np.allclose(actual, expected, rtol=1e-6, atol=0)
    assert not compute_vectorized(a, make_corridor(70, 0.1), **options).matrix.diagonal().any()


def test_rows_that_several_states_share_reach_the_fixed_point():
    rng = np.random.default_rng(0)
    a, b = (make_random_arrays(rng, 25, 3, 12) for _ in range(2))
    for model in a, b:
        model.P[:] = model.P[rng.integers(4, size=(25, 3)), 0]
    assert_agrees_with_plain_updater(a.build_model(), b.build_model(), rows="wide", c=0.95)


@pytest.mark.parametrize("workers", [1, 3])
def test_self_distances_are_symmetric(workers):
    (maze,) = make_mazes("wall", 1, 7, 0.2)
    matrix, _ = assert_agrees_with_plain_updater(maze, c=0.9, workers=workers)
    assert np.array_equal(matrix, matrix.T)
    assert not matrix.diagonal().any()


@pytest.mark.parametrize(("kind", "rows"), VARIANTS)
@pytest.mark.parametrize("bytes_per_entry", [0, 20, 150])
def test_converges_when_the_caches_do_not_fit(monkeypatch, kind, rows, bytes_per_entry):
    available_bytes = (16 + 2 * bytes_per_entry) * 20 * 24
    monkeypatch.setattr(_vectorized_workspace, "_MIN_BUDGET_BYTES", 0)
    monkeypatch.setattr(_vectorized_workspace, "get_available_memory", lambda: available_bytes)
    models = [make_garnet(20, 2, 4, seed) for seed in range(2)]
    assert_agrees_with_plain_updater(*models, rows=rows, kind=kind, c=0.9, workers=1)


def test_converges_when_interning_stops(monkeypatch):
    monkeypatch.setattr(narrow_rows, "MAX_INTERNED_PLANS", 16)
    assert_agrees_with_plain_updater(*make_mazes("obstacle", 2, 8, 0.2), c=0.9)


def test_nearest_agrees_with_single_distances():
    target, *sources = (make_garnet(40 + seed % 3, 4, 5, seed) for seed in range(25))
    library = make_library(sources)
    distances = {name: mk.distance(target, task.mdp, c=0.5) for name, task in library.items()}
    matches = library.nearest(target, 3, c=0.5)
    assert [match.name for match in matches] == sorted(distances, key=distances.get)[:3]
    for match in matches:
        assert match.distance == pytest.approx(distances[match.name], rel=1e-6)
        assert match.distance == mk.pairwise_distances([target], [library[match.name].mdp], c=0.5)
