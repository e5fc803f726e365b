"""The transport problem between two transition distributions, under the current distances."""

from typing import NamedTuple

import numpy as np

from ..compiler import (
    LANE_COUNT,
    atomic_load,
    broadcast,
    gather,
    inlined,
    load,
    maximum,
    minimum,
    reduce_maximum,
    store,
)
from ..transport import (
    Simplex,
    build_greedy_basis,
    compute_basis_cost,
    compute_basis_flows,
    load_basis,
    optimize_basis,
    pad_prices,
    perturb_masses,
    store_basis,
)
from ..types import Floats, Ints, u64
from .packing import PackedModel
from .workspace import IterationContext, get_tolerance


class RowPair(NamedTuple):
    """A row of `a`, with entries ``i : i + m``, and a row of `b`, with entries ``j : j + n``."""

    i: int
    m: int
    j: int
    n: int
    basis_start: int  # the first arc of the cached basis, or −1


@inlined
def locate_rows(a: PackedModel, b: PackedModel, row: int, column: int, basis_start: int) -> RowPair:
    i, j = a.offsets[u64(row)], b.offsets[u64(column)]
    m, n = a.offsets[u64(row) + u64(1)] - i, b.offsets[u64(column) + u64(1)] - j
    return RowPair(i, m, j, n, basis_start)


@inlined
def compute_independent_cost(a: PackedModel, b: PackedModel, d: Floats, pair: RowPair) -> float:
    """The cost of the independent coupling, in squared units of mass."""
    total = 0.0
    for i in range(pair.i, pair.i + pair.m):
        start, row_total = a.successor[u64(i)] * b.stride, 0.0
        for j in range(pair.j, pair.j + pair.n):
            row_total += b.mass[u64(j)] * atomic_load(d, start + b.successor[u64(j)])
        total += a.mass[u64(i)] * row_total
    return total


@inlined
def load_nodes(a: PackedModel, b: PackedModel, pair: RowPair, mass: Ints, offset: Ints) -> None:
    """Set each node's `mass`, and an `offset` such that an arc costs d[offset + other offset]."""
    i, m, j, n, _ = pair
    imbalance = 0
    for k in range(m):
        mass[k], offset[k] = a.mass[u64(i + k)], a.successor[u64(i + k)] * b.stride
        imbalance += a.mass[u64(i + k)]
    for k in range(n):
        mass[u64(m + k)], offset[u64(m + k)] = b.mass[u64(j + k)], b.successor[u64(j + k)]
        imbalance -= b.mass[u64(j + k)]
    mass[0] -= imbalance  # from rounding; 0 if both rows have the same probabilities


@inlined
def compute_cached_cost(d: Floats, bases: Ints, pair: RowPair, mass: Ints, offset: Ints) -> float:
    """The cost of the cached basis, in units of mass, after `load_nodes`."""
    total = 0.0
    for arc in range(pair.basis_start, pair.basis_start + pair.m + pair.n - 1):
        node, parent = u64(bases[u64(2 * arc)]), u64(bases[u64(2 * arc + 1)])
        flow = mass[node]
        mass[parent] -= flow
        total += flow * d[u64(offset[node] + offset[parent])]
    return total


@inlined
def _gather_costs(context: IterationContext, pair: RowPair, offset: Ints, cost: Floats) -> float:
    """Fill `cost` from d, and return its maximum."""
    (_, m, j, n, _), d, successor = pair, context.d, context.b.successor
    maxima = broadcast(0.0)
    for source in range(m):
        if n < LANE_COUNT:
            for sink in range(n):
                cost[u64(source * n + sink)] = value = atomic_load(
                    d, offset[source] + successor[u64(j + sink)]
                )
                maxima = maximum(broadcast(value), maxima)
        else:
            for start in range(0, n, LANE_COUNT):
                sink = minimum(start, n - LANE_COUNT)  # the last vector overlaps the one before
                values = gather(d, offset[source], successor, j + sink)
                store(cost, source * n + sink, values)
                maxima = maximum(values, maxima)
    return reduce_maximum(maxima)


@inlined
def _price_by_column_minima(simplex: Simplex, m: int, n: int) -> None:
    """From these prices, the greedy basis needs fewer pivots than from 0."""
    for sink in range(0, n, LANE_COUNT):
        least = broadcast(np.inf)
        for source in range(m):
            least = minimum(load(simplex.cost, source * n + sink), least)
        store(simplex.potential, sink, least)
    pad_prices(simplex.potential, n)


@inlined
def improve_basis(
    context: IterationContext,
    bases: Ints,
    pair: RowPair,
    offset: Ints,
    simplex: Simplex,
    solve: bool,
    slack: float,
) -> float:
    """After `load_nodes`, store the cached or a greedy basis, made optimal if `solve`.

    Returns its cost. `slack` is as in `SweepStatistics`.
    """
    (_, m, _, n, basis_start), token = pair, context.token
    max_cost = _gather_costs(context, pair, offset, simplex.cost)
    guard_bits = 62 - context.config.mass_bits
    perturb_masses(simplex.flow, m, n, guard_bits)
    is_warm = load_basis(simplex, bases, basis_start, m + n - 1)
    if not (is_warm and compute_basis_flows(simplex, m + n)):
        _price_by_column_minima(simplex, m, n)
        if not build_greedy_basis(simplex, m, n, token):
            return 0.0
    if solve:
        slack *= get_tolerance(context.config, max_cost)
        total = optimize_basis(simplex, m, n, guard_bits, max_cost, slack, token)
    else:
        total, _ = compute_basis_cost(simplex, m, n, guard_bits)
    store_basis(simplex, bases, basis_start, m + n - 1)
    return total
