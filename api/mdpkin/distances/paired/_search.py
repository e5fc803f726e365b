"""Runs the search for listed pairs on threads, each with its own growing table."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.compiler import allocate_padded, allocate_records
from mdpkin_kernels.transport import allocate_simplex
from mdpkin_kernels.types import Ints, Token, get_record_dtype

from ..._runtime import (
    Progress,
    allocate_counter,
    check_memory,
    fits_in_memory,
    get_worker_count,
    run_interruptible_kernels,
)
from .._vectorized_workspace import build_lines
from .._workload import Workload

_SECONDS_PER_LOOKUP, _SETUP_SECONDS = 1e-8, 2e-3
# `max_narrowing` and `min_narrowing`. A smaller maximum repeats more updates, but goes less deep
# along actions and couplings that do not determine the result. A deterministic visit attains its
# width, and with one action there is no choice to revise.
_STOCHASTIC_NARROWING = (3.0, 1.5)
_DETERMINISTIC_NARROWING = (1.3, 1.0)
_PATH_NARROWING = (2.0**20, 1.0)
_MIN_BUCKET_COUNT = 2**13  # more saves restarts, but no longer fits in a core's cache
_GROWTH_FACTOR = 4  # more saves restarts, but reserves more memory
# From this size on, a search is abandoned if it is predicted not to fit. A smaller size refuses a
# job sooner, but from less evidence.
_MIN_PREDICTED_BUCKET_COUNT = 2**19
_MIN_PAIRS_PER_THREAD = 4  # with fewer, the threads' shares of the work differ too much
_VISIT = get_record_dtype(kernels.Visit)
_BYTES_PER_BUCKET = kernels.EXPLORED_PAIR.itemsize + _VISIT.itemsize


class Tolerance(NamedTuple):
    """As in `SearchPolicy`."""

    atol: float
    rtol: float


class _Overflow(NamedTuple):
    """How far the search for a pair had come when its table was full."""

    pair_index: int
    digits: float  # by which its interval is narrower than the largest distance
    required_digits: float


class PairSearch(NamedTuple):
    a: kernels.PackedModel
    b: kernels.PackedModel
    iteration: kernels.IterationConfig
    prior: kernels.PriorBounds
    workload: Workload
    workers: int | None

    def run(
        self,
        listed: kernels.ListedPairs,
        tolerance: Tolerance,
        seconds: float,
        progress: Progress | None = None,
    ) -> float:
        """Finish the pairs that fit in memory, and in about that many `seconds` of one thread.

        The time is counted in lookups, so it does not affect the result. Returns the estimated
        bytes of a search that does not fit, or 0.
        """
        indices, narrowing = np.flatnonzero(~listed.is_finished), _STOCHASTIC_NARROWING
        if self.workload.is_deterministic:
            is_path = self.workload.action_pair_count == 1
            narrowing = _PATH_NARROWING if is_path else _DETERMINISTIC_NARROWING
        max_thread_count = max(1, len(indices) // _MIN_PAIRS_PER_THREAD)
        thread_count = min(get_worker_count(self.workers), max_thread_count)
        max_work = seconds / _SECONDS_PER_LOOKUP / thread_count
        policy = kernels.SearchPolicy(*tolerance, *narrowing, max_work)
        finished_count = allocate_counter()
        job = partial(self._search_subset, policy, listed, finished_count, thread_count)
        jobs = [
            partial(job, indices[thread::thread_count].copy()) for thread in range(thread_count)
        ]
        poll = progress.track(finished_count) if progress else lambda: None
        return max(run_interruptible_kernels(jobs, seconds, poll))

    def _search_subset(
        self,
        policy: kernels.SearchPolicy,
        listed: kernels.ListedPairs,
        finished_count: Ints,
        thread_count: int,
        indices: Ints,
        token: Token,
    ) -> float:
        terms, status, last = self._allocate_terms(), allocate_records(kernels.SearchStatus), None
        bucket_count = max(_MIN_BUCKET_COUNT, 1 << terms.max_arc_count.bit_length())
        while True:
            table = kernels.PairTable(np.zeros(bucket_count, kernels.EXPLORED_PAIR), self.prior)
            context = kernels.PairContext(self.a, self.b, self.iteration, table, terms, token)
            search = kernels.Search(policy, np.empty(bucket_count, _VISIT), status)
            status["pair_count"] = 0
            code = kernels.search_pairs(context, search, listed, indices, finished_count)
            if code != kernels.CAPACITY_EXCEEDED:
                return 0.0
            del table, context, search
            index = indices[listed.is_finished[indices].argmin()]
            widths = status["interval_width"][0], policy.atol + policy.rtol * listed.lower[index]
            overflow = _Overflow(index, *(np.log10(self.prior.max_distance) - np.log10(widths)))
            predicted_count = self._predict_bucket_count(bucket_count, last, overflow)
            byte_count = thread_count * predicted_count * _BYTES_PER_BUCKET
            if not fits_in_memory(byte_count):
                return byte_count
            bucket_count, last = _GROWTH_FACTOR * bucket_count, overflow

    def _predict_bucket_count(
        self, bucket_count: int, last: _Overflow | None, overflow: _Overflow
    ) -> float:
        """Assume that the pairs explored are a power of the digits that they prove.

        That holds on a grid, and underestimates the pairs of a model with random transitions.
        """
        index, digits, required_digits = overflow
        if bucket_count < _MIN_PREDICTED_BUCKET_COUNT or last is None or last.pair_index != index:
            growth_count = 1.0
        elif 0 < last.digits < digits:
            growth_count = math.log(required_digits / digits) / math.log(digits / last.digits)
        else:
            growth_count = math.inf if digits < 1 else 1.0
        max_growth_count = math.log(
            2 * self.a.n_states * self.b.n_states / bucket_count, _GROWTH_FACTOR
        )
        return bucket_count * _GROWTH_FACTOR ** max(1.0, min(growth_count, max_growth_count))

    def _allocate_terms(self) -> kernels.TermWorkspace:
        m, n, is_independent = self.a.max_row_nnz, self.b.max_row_nnz, self.workload.kind == "mico"
        pair_count = self.workload.action_pair_count
        arc_count = m * n if is_independent else m + n - 1
        byte_count = 16 * (pair_count * arc_count + m * n) + 2 * _BYTES_PER_BUCKET * arc_count
        check_memory(byte_count, f"Comparing rows of {m:,} and {n:,} successors")
        return kernels.TermWorkspace(
            build_lines(self.workload),
            is_independent,
            lower=allocate_padded(pair_count),
            upper=allocate_padded(pair_count),
            arc_count=allocate_padded(pair_count, np.int64),
            max_arc_count=arc_count,
            arc_key=allocate_padded(pair_count * arc_count, np.int64),
            arc_probability=allocate_padded(pair_count * arc_count),
            upper_cost=allocate_padded(m * n),
            node_offset=allocate_padded(m + n, np.int64),
            simplex=allocate_simplex(m, n),
        )


def estimate_min_search_seconds(workload: Workload, pair_count: int) -> float:
    """The time to update each listed pair once."""
    lookup_count = pair_count * workload.action_pair_count * workload.mean_node_count**2
    return _SETUP_SECONDS + _SECONDS_PER_LOOKUP * lookup_count
