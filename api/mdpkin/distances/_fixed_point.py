"""Runs the fixed-point iteration for one pair of models, with its rows divided among threads."""

from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.types import Floats

from .._runtime import Progress, check_memory, run_interruptible_kernels
from ._config import DistanceConfig, Precision
from ._copying import copy_entries
from ._cost import is_symmetric_pair, pack_models
from ._packing import Layout
from ._partition import partition_rows
from ._warm_start import IterationStart, StartingMatrix
from ._workload import Extent, Workload, estimate_plan_count
from ._workspace import allocate_shared_workspace, allocate_thread_workspaces


class FixedPointResult(NamedTuple):
    """A converged iteration, in packed indices and without `reward_weight`."""

    first: Layout
    second: Layout
    d: Floats
    config: kernels.IterationConfig
    workload: Workload
    max_entry: float
    error_bound: float
    n_iter: int

    def export_matrix(self, workers: int | None) -> Floats:
        """The matrix in the models' own indices."""
        rows, columns = self.first.packed_index, self.second.packed_index
        matrix = np.empty((len(rows), len(columns)))
        copy_entries(self.d, self.second.packed.stride, rows, columns, matrix.ravel(), workers)
        return matrix


def build_accuracy_target(
    a: Layout, b: Layout, config: DistanceConfig, precision: Precision
) -> kernels.AccuracyTarget:
    return kernels.AccuracyTarget(
        c=config.c,
        tol=config.tol / max(1.0, config.reward_weight),  # the weight only scales the result
        needs_six_digits=precision != "tolerance",
        resolve=precision == "resolved",
        mass_bits=a.mass_bits,
        has_rare_events=(a.has_rare_events or b.has_rare_events) and config.kind != "mico",
        is_synchronous=config.mean_change is not None,
    )


def raise_unreachable_tolerance(config: DistanceConfig) -> NoReturn:
    raise ValueError(
        f"cannot reach tol={config.tol:g} at c={config.c}: rounding errors grow as "
        "1 / (1 - c)**2, so raise tol or lower c"
    )


def check_matrix_memory(row_count: int, column_count: int, byte_count: int) -> None:
    check_memory(byte_count, f"The distance matrix of {row_count:,} × {column_count:,} states")


def _describe_workload(
    first: Layout, second: Layout, config: DistanceConfig, target: kernels.AccuracyTarget
) -> Workload:
    a, b = first.packed, second.packed
    is_symmetric = is_symmetric_pair(first, second, config.cost) and not target.is_synchronous
    is_exact, extents = target.has_rare_events and target.resolve, map(Extent.from_model, (a, b))
    workload = Workload._make((*extents, config.kind, is_exact, is_symmetric, False, False, 0))
    if workload.is_deterministic or not workload.should_vectorize():
        return workload
    return workload._replace(is_vectorized=True, max_plan_count=estimate_plan_count(a, b))


def solve_fixed_point(
    first: Layout,
    second: Layout,
    config: DistanceConfig,
    precision: Precision = "tolerance",
    d0: StartingMatrix | None = None,
) -> FixedPointResult:
    target = build_accuracy_target(first, second, config, precision)
    workload = _describe_workload(first, second, config, target)
    a, b = pack_models(first, second, config)
    is_symmetric, is_synchronous = workload.is_symmetric, target.is_synchronous
    iteration = kernels.build_iteration_config(a, b, target, is_symmetric, 0)

    worker_count, seconds = workload.schedule(config)
    partition, blocks, row_count = None, [range(a.n_states)], a.n_states
    if worker_count > 1 or is_synchronous:
        partition = partition_rows(a, worker_count, is_symmetric, is_synchronous)
        blocks = [range(cuts[0], cuts[-1]) for cuts in partition.row_blocks.tolist()]
        a, row_count = partition.model, len(partition.partner_row)
    byte_count = workload.count_bytes(row_count + a.n_states, worker_count)  # with the export
    check_matrix_memory(len(first.packed_index), len(second.packed_index), byte_count)
    shared = allocate_shared_workspace(workload, partition)
    start = IterationStart(first, second, config, workload, iteration, shared)
    if not is_synchronous and start.fill_matrix(a, b, d0, target.resolve):
        iteration = iteration._replace(is_warm=True)
    workspaces = list(allocate_thread_workspaces(workload, blocks, byte_count))
    stages = [(iteration, workspaces)]
    if d0 is not None and workload.is_deterministic:
        filters = [x._replace(updater=kernels.OverestimateFilter(*x.updater)) for x in workspaces]
        stages.insert(0, (iteration._replace(is_accelerated=False, max_entry=np.inf), filters))

    is_converged, max_entry, n_iter = _run_workers(a, b, stages, shared, config, seconds)
    bound = kernels.compute_error_bound(iteration, max_entry)
    if not is_converged or (bound > iteration.allowed_error and not is_synchronous):
        if d0 is None:
            raise_unreachable_tolerance(config)
        return solve_fixed_point(first, second, config, precision)  # `d0` may be the cause
    if is_synchronous:
        bound += float(shared.sweep_statistics["max_step"].max()) * config.c / (1 - config.c)
    if is_symmetric:
        kernels.mirror_diagonal_blocks(shared.d, b.n_states, b.stride)
    return FixedPointResult(first, second, shared.d, iteration, workload, max_entry, bound, n_iter)


def _run_workers(
    a: kernels.PackedModel,
    b: kernels.PackedModel,
    stages: list[tuple[kernels.IterationConfig, list[kernels.ThreadWorkspace]]],
    shared: kernels.SharedWorkspace,
    config: DistanceConfig,
    seconds: float,
) -> tuple[bool, float, int]:
    """Returns whether the last stage converged, its largest entry, and the sweeps of all stages."""
    variant: Any = kernels.SymmetricVariant(b.n_states) if stages[0][0].is_symmetric else None
    if config.mean_change is not None:
        variant = kernels.SynchronousVariant(config.mean_change / config.reward_weight)
    n_iter, sweep_counts = 0, shared.sweep_statistics["sweep_count"]
    with Progress(config.progress, "state distances", None, "sweep") as bar:
        for iteration, workspaces in stages:
            job = partial(kernels.run_iteration, a, b, iteration, shared)
            jobs = [partial(job, local, variant, worker) for worker, local in enumerate(workspaces)]
            results = run_interruptible_kernels(jobs, seconds, bar.track(sweep_counts))
            n_iter += sweep_counts.item(0)
    return *max(results), n_iter
