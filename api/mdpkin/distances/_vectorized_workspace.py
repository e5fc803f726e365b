"""Divides the available memory among the caches of `VectorizedUpdater`, and allocates them."""

import math
from typing import Any, NamedTuple

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.compiler import LANE_COUNT, allocate_padded

from .._runtime import get_available_memory
from ._workload import Workload

_MIN_BUDGET_BYTES = 2**28  # up to here, the available memory is not even read
# Narrow rows' plans get the larger of these two budgets. More avoids cold starts in large models.
_MIN_PLAN_BYTES, _PLAN_BYTES_PER_ENTRY = 2**30, 44
_ARC_BYTES = 12  # of a narrow plan or of the chain
_PROBLEM_BYTES = 48  # of a wide problem, less its basis
_MAX_INDEX = 2**30  # of a plan or a problem
# In order: the caches, the fraction of the remaining budget that they may take, and whether a part
# of them is useful.
_PRIORITIES = (
    (("entries",), 0.5, True),
    (("saved_entries",), 0.5, False),
    (("problems", "arcs"), 1.0, True),
    (("chain",), 1.0, False),
)


class CacheSizes(NamedTuple):
    """The capacities of one worker."""

    entries: int
    problems: int  # only for wide rows
    arcs: int  # of the plans or the bases
    chain: int
    saved_entries: int  # for extrapolation


def plan_caches(workload: Workload, blocks: list[range], used_bytes: int) -> list[CacheSizes]:
    """Give each block all that it could use, unless the total exceeds half of the free memory."""
    sizes = [_get_full_sizes(workload, block) for block in blocks]
    item_bytes = _get_item_bytes(workload)
    totals = [item * sum(counts) for item, *counts in zip(item_bytes, *sizes, strict=True)]
    if sum(totals) <= _MIN_BUDGET_BYTES:
        return sizes
    budget = max(0.0, (get_available_memory() - used_bytes) / 2)
    needed, shares = dict(zip(CacheSizes._fields, totals, strict=True)), dict[str, float]()
    for names, max_fraction, is_divisible in _PRIORITIES:
        total = sum(needed[name] for name in names)
        share = min(1.0, max_fraction * budget / max(total, 1))
        share = share if is_divisible else float(share == 1)
        budget -= share * total
        shares |= dict.fromkeys(names, share)
    return [
        CacheSizes._make(int(shares[name] * count) for name, count in size._asdict().items())
        for size in sizes
    ]


def _get_item_bytes(workload: Workload) -> CacheSizes:
    index_bytes = _get_index_type(workload).itemsize
    entry_bytes = index_bytes * (1 + workload.witness_count)
    if workload.is_narrow:
        return CacheSizes(
            entry_bytes + 4 * workload.action_pair_count, 0, _ARC_BYTES, _ARC_BYTES, 8
        )
    return CacheSizes(entry_bytes, _PROBLEM_BYTES, 2 * index_bytes, _ARC_BYTES, 8)


def _get_full_sizes(workload: Workload, block: range) -> CacheSizes:
    a, b, node_count = workload.a, workload.b, workload.max_node_count
    saved_count = len(block) * b.stride + 1
    mirrored = workload.is_symmetric * max(0, block.start + block.stop - 1 - 2 * LANE_COUNT) // 2
    entry_count = LANE_COUNT + len(block) * (b.stride - mirrored)
    problem_count = min(entry_count * workload.action_pair_count, _MAX_INDEX)
    max_chain_size = kernels.MAX_CHAIN_SIZE << workload.is_symmetric
    chain_size = entry_count * node_count
    if a.n_states * b.stride * node_count > max_chain_size:
        # A batch may still hold smaller pairs.
        chain_size = max_chain_size + LANE_COUNT * node_count if workload.is_batch else 0
        if workload.max_plan_count and workload.action_pair_count > 1:
            saved_count = 0  # a quarter of a large maze's memory, for little gain
    if workload.is_narrow:
        arc_count = _count_plan_arcs(workload, entry_count, problem_count)
        return CacheSizes(entry_count, 0, arc_count, chain_size, saved_count)
    if not workload.is_batch:
        margin = 1 if len(block) == a.n_states and not workload.is_symmetric else 2  # for long rows
        node_count = min(node_count, math.ceil(margin * workload.mean_node_count))
    return CacheSizes(
        entry_count, problem_count, problem_count * node_count, chain_size, saved_count
    )


def _count_plan_arcs(workload: Workload, entry_count: int, problem_count: int) -> int:
    """A batch has no limit, which would let one pair's size change another's result."""
    plan_count = problem_count + min(2 * problem_count, kernels.MAX_INTERNED_PLANS)
    arc_count = min(plan_count, workload.max_plan_count or plan_count) * (
        workload.max_node_count - 1
    )
    if not workload.is_batch:
        share = entry_count / (workload.a.n_states * workload.b.stride)
        limit = max(_MIN_PLAN_BYTES * share, _PLAN_BYTES_PER_ENTRY * entry_count)
        arc_count = min(arc_count, int(limit / _ARC_BYTES))
    return min(arc_count, _MAX_INDEX)


def _get_index_type(workload: Workload) -> np.dtype:
    count = max(workload.max_node_count, workload.a.n_actions + workload.b.n_actions)
    return np.dtype(np.uint8 if count <= 256 else np.uint32)


def allocate_coupling(workload: Workload) -> kernels.IndependentCoupling:
    a, b = workload.a, workload.b
    row_count = b.n_actions * b.stride
    size = min(LANE_COUNT * b.nnz, row_count * b.max_row_nnz)
    return kernels.IndependentCoupling.allocate(a.n_actions, b.stride, row_count, size)


def build_lines(workload: Workload) -> Any:
    m, n = workload.a.n_actions, workload.b.n_actions
    if workload.kind == "lax":
        return kernels.HausdorffLines(m * n, m + n, m, n)
    return kernels.MatchedLines(m, m)


def _allocate_entry_solver(workload: Workload, sizes: CacheSizes) -> kernels.EntrySolver:
    a, b, index_type = workload.a, workload.b, _get_index_type(workload)
    lines, entry_count = build_lines(workload), max(sizes.entries, LANE_COUNT)
    solver: Any
    if workload.is_narrow:
        problem_count = entry_count * lines.pair_count
        solver = kernels.NarrowRowSolver.allocate(a.n_actions, problem_count, sizes.arcs)
    else:
        shapes = [(x.n_actions * x.stride, x.max_row_nnz) for x in (a, b)]
        bases = np.empty(2 * sizes.arcs, index_type)
        solver = kernels.WideRowSolver.allocate(shapes[0], shapes[1], sizes.problems, bases)
    choices = (
        np.empty(entry_count, index_type),
        np.empty(entry_count * workload.witness_count, index_type),
    )
    return kernels.EntrySolver(
        lines, solver, *choices, allocate_padded(LANE_COUNT * lines.line_count)
    )


def allocate_vectorized_updater(workload: Workload, block: range, sizes: CacheSizes) -> Any:
    chain = kernels.FixedChain.allocate(sizes.chain, workload.max_node_count)
    entries, numbers = _allocate_entry_solver(workload, sizes), np.empty(block.stop, np.int64)
    return kernels.VectorizedUpdater(entries, allocate_coupling(workload), chain, numbers)
