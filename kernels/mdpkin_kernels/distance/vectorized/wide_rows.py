"""The transport problems between rows of any length, by the network simplex method.

Models often repeat rows: in inventory control, every order that reaches the same stock has the same
successors. So a problem is keyed by its two distinct rows, and is evaluated once in a sweep.
"""

from typing import NamedTuple, Self

import numpy as np

from ...compiler import (
    allocate_padded,
    allocate_records,
    component,
    float_to_bits,
    helper,
    inlined,
    minimum,
)
from ...transport import Simplex, allocate_simplex, has_basis
from ...types import Floats, Ints, Records, get_record_dtype, i64, u64
from ..hashing import clear_buckets, get_bucket, mix_hash
from ..packing import PackedModel
from ..row_transport import (
    RowPair,
    compute_cached_cost,
    compute_independent_cost,
    improve_basis,
    load_nodes,
    locate_rows,
)
from ..workspace import IterationContext, get_statistics
from .entries import Problem, get_cost_scale


class CachedProblem:
    """Element 0 stands for the problems that do not fit in memory."""

    key: int
    basis_start: int  # its first arc in `bases`, or −1
    cost: float
    version: int  # of `cost`: twice the sweep, plus 1 if it is optimal


class ProblemStatus:
    version: int
    problem_count: int
    max_problem_count: int
    bucket_count: int
    arc_count: int


@inlined
def _are_rows_equal(model: PackedModel, row: int, other: int) -> bool:
    i, j = model.offsets[row], model.offsets[other]
    size = model.offsets[row + 1] - i
    is_equal = model.offsets[other + 1] - j == size
    for k in range(size if is_equal else 0):
        is_equal &= model.successor[u64(i + k)] == model.successor[u64(j + k)]
        is_equal &= model.probability[u64(i + k)] == model.probability[u64(j + k)]
    return is_equal


@helper
def _find_distinct_rows(model: PackedModel, first_equal: Ints, buckets: Ints) -> tuple[int, bool]:
    """Map each row to the first equal one. Returns their count, and whether states share any."""
    bucket_count = clear_buckets(buckets, len(model.offsets) - 1)
    distinct_count, is_shared = 0, False
    for row in range(len(model.offsets) - 1):
        key = 0
        for entry in range(model.offsets[row], model.offsets[row + 1]):
            key = mix_hash(key + model.successor[entry], float_to_bits(model.probability[entry]))
        bucket = get_bucket(key, bucket_count)
        while buckets[bucket] and not _are_rows_equal(model, row, i64(buckets[bucket]) - 1):
            bucket = (bucket + 1) & (bucket_count - 1)
        if buckets[bucket] == 0:
            buckets[bucket], distinct_count = row + 1, distinct_count + 1
        first_equal[row], state = buckets[bucket] - 1, row % model.stride
        is_shared |= state < model.n_states and first_equal[row] % model.stride != state
    return distinct_count, is_shared


@component
class WideRowSolver(NamedTuple):
    status: Records  # one `ProblemStatus`
    problems: Records  # `CachedProblem`
    buckets: Ints  # uint32: a hash table of `problems`, and before that of each model's rows
    bases: Ints  # (node, parent) pairs
    first_equal_row: Ints
    first_equal_column: Ints
    node_offset: Ints
    simplex: Simplex

    @classmethod
    def allocate(
        cls, a: tuple[int, int], b: tuple[int, int], problem_count: int, bases: Ints
    ) -> Self:
        """`a` and `b` are each model's number of rows, and its most successors."""
        (row_count, m), (column_count, n) = a, b
        return cls(
            allocate_records(ProblemStatus),
            np.empty(problem_count + 1, get_record_dtype(CachedProblem)),
            np.empty(4 * max(problem_count, row_count, column_count), np.uint32),
            bases,
            np.empty(row_count, np.int64),
            np.empty(column_count, np.int64),
            allocate_padded(m + n, np.int64),
            allocate_simplex(m, n),
        )

    def get_version(self) -> int:
        return self.status[0].version

    def reset_problems(self, context: IterationContext, problem_count: int) -> bool:
        status, buckets = self.status[0], self.buckets
        row_count, is_shared = _find_distinct_rows(context.a, self.first_equal_row, buckets)
        column_count, _ = _find_distinct_rows(context.b, self.first_equal_column, buckets)
        count = minimum(minimum(row_count * column_count, problem_count), len(self.problems) - 1)
        status.max_problem_count, status.bucket_count = count, clear_buckets(buckets, count)
        status.problem_count = status.arc_count = 0
        return is_shared

    def begin_row(self, context: IterationContext, s: int) -> None:
        pass

    def find_problem(self, problem: Problem) -> int:
        """Return the index of a problem in `problems`, where it is added if it is new."""
        status, buckets, problems = self.status[0], self.buckets, self.problems
        key = self.first_equal_row[u64(problem.row)] << 32
        key |= self.first_equal_column[u64(problem.column)]
        # Neighbouring columns share a cache line. The odd step visits every bucket.
        bucket = get_bucket(mix_hash(key >> 4, i64(0)), status.bucket_count) + (key & 15)
        bucket &= status.bucket_count - 1
        while buckets[u64(bucket)]:
            if problems[buckets[u64(bucket)]].key == key:
                return i64(buckets[u64(bucket)])
            bucket = (bucket + 17) & (status.bucket_count - 1)
        index = 0
        if status.problem_count < status.max_problem_count:
            buckets[u64(bucket)] = index = status.problem_count = status.problem_count + 1
        problems[index].key, problems[index].basis_start, problems[index].version = key, -1, -1
        return index

    def reserve_basis(self, index: int, arc_count: int) -> int:
        """Return where a problem's basis starts in `bases`, or −1 if it does not fit."""
        status, cached, end = self.status[0], self.problems[index], self.status[0].arc_count
        if index and cached.basis_start < 0 and 2 * (end + arc_count) <= len(self.bases):
            cached.basis_start, status.arc_count = end, end + arc_count
            self.bases[2 * end] = self.bases[2 * end + 1] = 0
        return cached.basis_start

    def bound_cost(self, context: IterationContext, problem: Problem) -> float:
        solve = bool(0)  # a literal would compile the function again
        return _evaluate_problem(self, context, problem, solve)

    def solve_cost(self, context: IterationContext, problem: Problem, cutoff: float) -> float:
        self.status[0].version += 1  # another entry may have changed a shared basis
        return _evaluate_problem(self, context, problem, bool(1))

    def export_plan(
        self, context: IterationContext, problem: Problem, targets: Ints, weights: Floats
    ) -> int:
        a = context.a
        b = context.b
        bases = self.bases
        mass = self.simplex.flow
        offset = self.node_offset
        basis_start = self.problems[self.find_problem(problem)].basis_start
        rows = locate_rows(a, b, problem.row, problem.column, basis_start)
        (_, m, _, n, start), scale, count = rows, get_cost_scale(context.config), 0
        is_unique = (m == 1) | (n == 1)
        load_nodes(a, b, rows, mass, offset)
        for arc in range(m + n - 1 if is_unique or has_basis(bases, start) else 0):
            if is_unique:
                node, parent = (arc + 1, 0) if m == 1 else (arc, m)
            else:
                node = i64(bases[u64(2 * (start + arc))])
                parent = i64(bases[u64(2 * (start + arc) + 1)])
            flow = mass[u64(node)]
            mass[u64(parent)] -= flow
            targets[u64(count)] = offset[u64(node)] + offset[u64(parent)]
            weights[u64(count)] = scale * flow
            count += flow > 0
        return count


@inlined
def _evaluate_problem(
    solver: WideRowSolver, context: IterationContext, problem: Problem, solve: bool
) -> float:
    a, b, d, version = context.a, context.b, context.d, 2 * get_statistics(context).sweep_count
    index = solver.find_problem(problem)
    cached, bases = solver.problems[index], solver.bases
    simplex, offset = solver.simplex, solver.node_offset
    if cached.version >= version + solve:
        return cached.cost
    i, m, j, n, _ = locate_rows(a, b, problem.row, problem.column, cached.basis_start)
    is_unique = (m == 1) | (n == 1)  # the independent coupling is then the only one
    rows = RowPair(i, m, j, n, -1 if is_unique else solver.reserve_basis(index, m + n - 1))
    if is_unique:
        cost = compute_independent_cost(a, b, d, rows) / (1 << context.config.mass_bits)
    else:
        load_nodes(a, b, rows, simplex.flow, offset)
        if solve or not has_basis(bases, rows.basis_start):
            # Without memory for its basis, a problem has no plan to keep fixed.
            solve |= rows.basis_start < 0
            cost = improve_basis(
                context, bases, rows, offset, simplex, solve, get_statistics(context).slack
            )
        else:
            cost = compute_cached_cost(d, bases, rows, simplex.flow, offset)
    cached.cost, cached.version = cost, version + (solve | is_unique)
    return cost
