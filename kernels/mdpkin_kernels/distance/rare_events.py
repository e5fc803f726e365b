"""Recomputes the transport costs that rounded masses cannot give to six digits."""

from typing import NamedTuple

from ..compiler import helper, inlined, is_cancelled, maximum
from ..transport import ExactMasses, Simplex, load_basis, set_exact_mass, solve_exactly, store_basis
from ..types import Floats, Ints
from .packing import PackedModel
from .row_transport import RowPair
from .workspace import IterationContext

# A cost below this fraction of the largest arc cost, per node, has under seven proven digits.
_MIN_COST_PER_NODE = 1e-8


class RareEventWorkspace(NamedTuple):
    masses: ExactMasses
    simplex: Simplex
    bases: Ints


@inlined
def _are_identical(a: PackedModel, b: PackedModel, d: Floats, pair: RowPair) -> bool:
    """Whether the rows have equal probabilities, entry by entry, on states at distance 0."""
    for k in range(pair.n):
        distance = d[a.successor[pair.i + k] * b.stride + b.successor[pair.j + k]]
        if a.probability[pair.i + k] != b.probability[pair.j + k] or distance != 0.0:
            return False
    return True


@helper
def _recompute_cost(
    workspace: RareEventWorkspace, context: IterationContext, pair: RowPair, cost: float
) -> tuple[float, bool]:
    a, b, _, d, token, _, _ = context
    (i, m, j, n, basis_start), (masses, simplex, bases) = pair, workspace
    max_cost, limb_count = 0.0, 1
    for source in range(m):
        for sink in range(n):
            entry = d[a.successor[i + source] * b.stride + b.successor[j + sink]]
            simplex.cost[source * n + sink], max_cost = entry, maximum(entry, max_cost)
    if cost >= _MIN_COST_PER_NODE * (m + n) * max_cost:
        return cost, False
    for node in range(m + n):
        probability = a.probability[i + node] if node < m else b.probability[j + node - m]
        limb_count = maximum(limb_count, set_exact_mass(masses, node, probability))
    is_warm = load_basis(simplex, bases, basis_start, m + n - 1)
    cost = solve_exactly(simplex, masses, m, n, limb_count, is_warm, token)
    if not is_cancelled(token):  # an interrupted basis is invalid
        store_basis(simplex, bases, basis_start, m + n - 1)
    return cost, True


@inlined
def refine_cost(
    workspace: RareEventWorkspace | None, context: IterationContext, pair: RowPair, cost: float
) -> tuple[float, bool]:
    """Return `cost` and False if it is accurate, and otherwise the optimal cost and True.

    Without a workspace this compiles to nothing.
    """
    if workspace is None:
        return cost, False
    a, b, config, d, _, _, _ = context
    if cost >= _MIN_COST_PER_NODE * (pair.m + pair.n) * config.max_distance:
        return cost, False
    if pair.m == pair.n and _are_identical(a, b, d, pair):
        return 0.0, True
    return _recompute_cost(workspace, context, pair, cost)
