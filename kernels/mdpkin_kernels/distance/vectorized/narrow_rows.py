"""The transport problems between rows with at most `MAX_TABLEAU_SIDE` successors.

Each problem keeps its last plan. Grids and queues have few distinct plans, which are interned, so
that a problem needs only an index.
"""

from typing import NamedTuple, Self

import numpy as np

from ...compiler import (
    LANE_COUNT,
    allocate_padded,
    allocate_records,
    broadcast,
    component,
    count_set_bits,
    gather,
    inlined,
    load,
    maximum,
    minimum,
    multiply,
    reduce_maximum,
    reduce_sum,
    store,
)
from ...transport import (
    CELL_MASK,
    GUARD_BITS,
    MAX_ARC_COUNT,
    Tableau,
    allocate_tableau,
    build_start_basis,
    optimize_tableau,
)
from ...types import Floats, Ints, Records, i64, u64
from ..hashing import clear_buckets, get_bucket, mix_hash
from ..workspace import IterationContext
from .entries import Problem, get_cost_scale

MAX_INTERNED_PLANS = 2**17  # more serves models with more distinct rows, but costs memory
# Interning stops if it stores more than this many plans, plus this share of its lookups. Higher
# values waste more time on models whose plans are all distinct.
_FREE_PLAN_COUNT, _MAX_MISS_RATE = 4096, 0.25


class PlanStatus:
    version: int
    arc_count: int  # in use
    interned_arc_count: int  # the plans before this index are shared, and never change
    interned_count: int
    lookup_count: int
    bucket_count: int  # 0 once interning has stopped


@inlined
def _intern_plan(tableau: Tableau, buckets: Ints, status: PlanStatus, arc_count: int) -> int:
    """Return the index of a shared copy of the basis at index 0."""
    arcs, flows, end = tableau.arcs, tableau.flows, status.arc_count
    cells, key = 0, 0
    for index in range(arc_count):
        cells |= 1 << (i64(arcs[index]) & CELL_MASK)
        key ^= mix_hash(flows[index], i64(arcs[index]))
    for index in range(arc_count):  # sorts the arcs, after the stored ones
        rank = count_set_bits(cells & ~(-1 << (i64(arcs[index]) & CELL_MASK)))
        arcs[u64(end + rank)], flows[u64(end + rank)] = arcs[index], flows[index]
    status.lookup_count += 1
    bucket = get_bucket(key, status.bucket_count)
    while buckets[u64(bucket)]:
        plan, difference = i64(buckets[u64(bucket)]), 0
        for index in range(arc_count):
            old, new = u64(plan + index), u64(end + index)
            difference |= i64(arcs[old] ^ arcs[new]) | flows[old] ^ flows[new]
        if difference == 0:
            return plan
        bucket = (bucket + 1) & (status.bucket_count - 1)
    buckets[u64(bucket)] = end
    status.arc_count = status.interned_arc_count = end + arc_count
    status.interned_count += 1
    limit = _FREE_PLAN_COUNT + _MAX_MISS_RATE * status.lookup_count
    if status.interned_count > minimum(limit, status.bucket_count // 2 - 1):
        status.bucket_count = 0
    return end


@component
class NarrowRowSolver(NamedTuple):
    status: Records  # one `PlanStatus`
    plans: Ints  # uint32, per problem: the index of its basis in `tableau`, or 0
    buckets: Ints  # uint32: a hash table of the interned plans
    tableau: Tableau
    # The rows of the current state: one vector per action.
    row_starts: Ints  # uint32: where each successor's row begins in d
    row_masses: Floats
    row_sizes: Ints  # one per action

    @classmethod
    def allocate(cls, n_actions: int, problem_count: int, arc_count: int) -> Self:
        buckets = np.empty(2 * min(problem_count, MAX_INTERNED_PLANS), np.uint32)
        plans, size = np.empty(problem_count, np.uint32), LANE_COUNT * n_actions
        rows = allocate_padded(size, np.uint32), allocate_padded(size), allocate_padded(size, int)
        return cls(allocate_records(PlanStatus), plans, buckets, allocate_tableau(arc_count), *rows)

    def reset_problems(self, context: IterationContext, problem_count: int) -> bool:
        status = self.status[0]
        status.arc_count = status.interned_arc_count = MAX_ARC_COUNT
        status.interned_count = status.lookup_count = 0
        status.bucket_count = clear_buckets(self.buckets, problem_count)
        for index in range(maximum(problem_count, 1)):
            self.plans[index] = 0
        return False

    def get_version(self) -> int:
        return self.status[0].version

    def begin_row(self, context: IterationContext, s: int) -> None:
        a, stride = context.a, context.b.stride
        for action in range(a.n_actions):
            i = a.offsets[u64(action * a.stride + s)]
            self.row_sizes[action] = m = a.offsets[u64(action * a.stride + s + 1)] - i
            for lane in range(LANE_COUNT):
                entry, index = u64(i + lane if lane < m else i), u64(LANE_COUNT * action + lane)
                self.row_starts[index] = a.successor[entry] * stride
                self.row_masses[index] = a.mass[entry] if lane < m else 0

    def get_target(self, context: IterationContext, problem: Problem, position: int) -> int:
        """The index in d of the stored arc at `position`."""
        arc, j = i64(self.tableau.arcs[u64(position)]), context.b.offsets[u64(problem.column)]
        start = self.row_starts[u64(LANE_COUNT * problem.action + (arc & 7))]
        return start + context.b.successor[u64(j + (arc >> 3 & 7))]

    def locate_plan(self, context: IterationContext, problem: Problem) -> tuple[int, int]:
        plan, offsets = i64(self.plans[u64(problem.number)]), context.b.offsets
        n = offsets[u64(problem.column + 1)] - offsets[u64(problem.column)]
        return plan, plan + self.row_sizes[u64(problem.action)] + n - 1 if plan else 0

    def bound_cost(self, context: IterationContext, problem: Problem) -> float:
        first, last = self.locate_plan(context, problem)
        total = 0.0 if first else np.inf
        for position in range(first, last):
            cost = context.d[u64(self.get_target(context, problem, position))]
            total += (self.tableau.flows[u64(position)] >> GUARD_BITS) * cost
        return total

    def export_plan(
        self, context: IterationContext, problem: Problem, targets: Ints, weights: Floats
    ) -> int:
        (first, last), count = self.locate_plan(context, problem), 0
        scale = get_cost_scale(context.config)
        for position in range(first, last):
            mass = self.tableau.flows[u64(position)] >> GUARD_BITS
            targets[u64(count)] = self.get_target(context, problem, position)
            weights[u64(count)] = scale * mass
            count += mass > 0
        return count

    def solve_cost(self, context: IterationContext, problem: Problem, cutoff: float) -> float:
        a, b, d, (row, column, action, number, _) = context.a, context.b, context.d, problem
        j, plan, lanes = b.offsets[u64(column)], i64(self.plans[u64(number)]), LANE_COUNT * action
        m, n, tableau = self.row_sizes[u64(action)], b.offsets[u64(column + 1)] - j, self.tableau
        minima, maxima = broadcast(np.inf), broadcast(0.0)
        for sink in range(n):
            costs = gather(d, b.successor[u64(j + sink)], self.row_starts, lanes)
            store(tableau.cost, LANE_COUNT * sink, costs)
            minima, maxima = minimum(costs, minima), maximum(costs, maxima)
        if cutoff < np.inf and reduce_sum(multiply(minima, load(self.row_masses, lanes))) > cutoff:
            return np.inf
        if plan == 0:
            i = a.offsets[u64(row)]
            for node in range(m + n):
                tableau.masses[node] = (
                    a.mass[u64(i + node)] if node < m else b.mass[u64(j + node - m)]
                )
            build_start_basis(tableau, minima, m, n)
        start, total = optimize_tableau(tableau, plan, m, n, reduce_maximum(maxima))
        if start == 0 and number:
            self.plans[u64(number)] = self.store_plan(plan, m + n - 1)
        return total

    def store_plan(self, old_plan: int, arc_count: int) -> int:
        """Store the basis at index 0 in place of `old_plan`. Returns its index, or 0 if full."""
        status, arcs, flows, plan = self.status[0], self.tableau.arcs, self.tableau.flows, old_plan
        status.version += 1
        if old_plan < status.interned_arc_count:
            if status.arc_count + arc_count > len(arcs):
                return 0
            if status.bucket_count:
                return _intern_plan(self.tableau, self.buckets, status, arc_count)
            plan = status.arc_count
            status.arc_count += arc_count
        for index in range(arc_count):
            arcs[u64(plan + index)], flows[u64(plan + index)] = arcs[index], flows[index]
        return plan
