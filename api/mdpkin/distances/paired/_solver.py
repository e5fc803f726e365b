"""Chooses between the search and the matrix of the relevant states, by their estimated times."""

import math

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.types import Bools, Floats, Ints

from ..._runtime import Progress, fits_in_memory, get_available_memory
from ...model import MDP
from .._config import DistanceConfig
from .._cost import pack_models
from .._fixed_point import build_accuracy_target, raise_unreachable_tolerance
from .._reconciliation import get_layout_pair
from ._matrix import MatrixJob
from ._prior import build_prior_bounds
from ._search import PairSearch, Tolerance, estimate_min_search_seconds

# The split of `tol`. As in the matrix, the absolute part is relative to the least reward gap, so
# that a huge penalty loosens only the distances that it makes huge.
_ATOL_FRACTION, _RTOL_FRACTION, _ROUNDING_FRACTION = 0.2, 0.5, 0.3
_DEVIATION_FRACTION = 1 / 16  # of the absolute part; less needs more vector sweeps
_MIN_ATOL = 1e-300
_RESTRICTION_SECONDS = 5e-8  # per transition; a search gets that long before the restriction


def compute_paired_distances(
    a: MDP, b: MDP, states: Ints, other_states: Ints, config: DistanceConfig
) -> Floats:
    """The result does not include `reward_weight`."""
    first, second, _, _ = get_layout_pair(a, b, config)
    rows, columns = first.packed_index[states], second.packed_index[other_states]
    job = MatrixJob(first, second, rows, columns, config)
    is_cheaper = job.estimate_seconds() < estimate_min_search_seconds(job.workload, len(states))
    if is_cheaper and fits_in_memory(job.count_bytes()):
        return job.compute_entries()

    target = build_accuracy_target(first, second, config, "tolerance")
    models = pack_models(first, second, config)
    iteration = kernels.build_iteration_config(*models, target, False, 0)
    # Both the deviations and the search round, and each error is amplified by 1 / (1 − c).
    if 2 * iteration.rounding_error > _ROUNDING_FRACTION * target.tol * (1 - config.c) ** 2:
        if not fits_in_memory(job.count_bytes()):
            raise_unreachable_tolerance(config)
        return job.compute_entries()  # its bound uses the largest entry, so it may reach `tol`
    atol = max(_ATOL_FRACTION * target.tol * iteration.min_gap, _MIN_ATOL)
    tolerance = Tolerance(atol, _RTOL_FRACTION * target.tol * (1 - config.c))
    prior = build_prior_bounds(
        (a, b), (first, second), config, iteration.max_distance, _DEVIATION_FRACTION * atol
    )
    search = PairSearch(*models, iteration, prior, job.workload, config.workers)
    with Progress(config.progress, "paired distances", len(states), "pair") as progress:
        return _finish_pairs(search, job, tolerance, progress)


def _finish_pairs(
    search: PairSearch, job: MatrixJob, tolerance: Tolerance, progress: Progress
) -> Floats:
    """Search for as long as the next alternative would take, so at most half the time is wasted."""
    lower, is_finished = np.zeros(len(job.rows)), np.zeros(len(job.rows), bool)
    listed = kernels.ListedPairs(job.rows, job.columns, lower, is_finished)
    transition_count = len(search.a.mass) + len(search.b.mass)
    search.run(listed, tolerance, _RESTRICTION_SECONDS * transition_count, progress)
    if is_finished.all():
        return lower

    # One update gives each pair a lower bound, which may raise its tolerance.
    one_update = Tolerance(search.prior.max_distance * (1 + job.config.c) / 2, 0.0)
    search.run(listed._replace(is_finished=is_finished.copy()), one_update, math.inf)
    max_errors = (tolerance.atol + tolerance.rtol * lower) / 2

    def restrict_job(selection: Bools | Ints) -> MatrixJob:
        return job.restrict_models(selection, search.prior, max_errors[selection].min())

    restricted = restrict_job(~is_finished)
    if fits_in_memory(restricted.count_bytes()):
        search.run(listed, tolerance, restricted.estimate_seconds(), progress)
        if not is_finished.all():
            lower[~is_finished] = restrict_job(~is_finished).compute_entries()
            progress.advance(int(np.count_nonzero(~is_finished)))
        return lower

    search_bytes = search.run(listed, tolerance, math.inf, progress)
    for index in np.flatnonzero(~is_finished):
        single = restrict_job(np.array([index]))
        _check_job_memory(single, search_bytes)
        lower[index] = single.compute_entries()[0]
        progress.advance()
    return lower


def _check_job_memory(job: MatrixJob, search_bytes: float) -> None:
    if (matrix_bytes := job.count_bytes()) > (available := get_available_memory()):
        raise MemoryError(
            f"the listed pairs need about {search_bytes / 2**30:,.2f} GiB of memory for a search, "
            f"or {matrix_bytes / 2**30:,.2f} GiB for the matrix of the "
            f"{job.first.packed.n_states:,} × {job.second.packed.n_states:,} states that affect "
            f"one of them, but {available / 2**30:,.2f} GiB is available: raise tol or lower c"
        )
