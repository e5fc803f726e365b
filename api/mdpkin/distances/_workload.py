"""The shape of an iteration, and an estimate of its time."""

from typing import Any, NamedTuple, Self

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.transport import MAX_TABLEAU_SIDE
from mdpkin_kernels.types import Ints

from .._runtime import get_synchronized_worker_count
from ._config import DistanceConfig

_SECONDS_PER_WORKER = 5e-5  # of one sweep: with less work, a thread costs more than it saves
# The work of a sweep, in entries × (a constant + action pairs × nodes²), from which a single pair
# and a pair in a batch are vectorised. Less speeds up smaller jobs, but slows their first call.
_MIN_VECTORIZED_WORK, _MIN_VECTORIZED_BATCH_WORK, _ENTRY_WORK = 1.5e7, 5e5, 150
# Models with this few successors and pairs of distinct probability vectors reserve memory for only
# this many plans per pair of vectors. Higher limits risk cold starts when the plans do not fit.
_MAX_REGULAR_NNZ, _MAX_VECTOR_PAIRS, _PLANS_PER_VECTOR_PAIR = 4, 256, 512


class Extent(NamedTuple):
    """The sizes of a packed model, or the maxima over several, that determine memory and time."""

    n_states: int
    stride: int
    n_actions: int
    max_row_nnz: int
    nnz: int
    extra_nnz: int  # beyond the first entry of each row: 0 if the model is deterministic

    @classmethod
    def from_model(cls, model: kernels.PackedModel) -> Self:
        sizes = model.n_states, model.stride, model.n_actions, model.max_row_nnz, len(model.mass)
        return cls(*sizes, len(model.mass) - model.n_actions * model.stride)

    @classmethod
    def tabulate(cls, batch: kernels.ModelBatch) -> Ints:
        """A row of these fields for each model of a batch."""
        nnz, row_count = np.diff(batch.headers["first_entry"]), np.diff(batch.headers["first_row"])
        sizes = [batch.headers[name][:-1] for name in cls._fields[:4]]
        return np.array([*sizes, nnz, nnz - row_count]).T


class Workload(NamedTuple):
    """The shape of an iteration: all that is needed to schedule it and to allocate its memory."""

    a: Extent
    b: Extent
    kind: str
    resolves_rare_events: bool
    is_symmetric: bool = False
    is_batch: bool = False
    is_vectorized: bool = False  # from `should_vectorize`
    max_plan_count: int = 0  # from `estimate_plan_count`

    @property
    def is_deterministic(self) -> bool:
        return self.a.extra_nnz + self.b.extra_nnz == 0

    @property
    def is_linear(self) -> bool:
        """Whether the terms need no transport problems."""
        return self.is_deterministic or self.kind == "mico"

    @property
    def action_pair_count(self) -> int:
        return self.a.n_actions * (self.b.n_actions if self.kind == "lax" else 1)

    @property
    def witness_count(self) -> int:
        return self.a.n_actions + self.b.n_actions if self.kind == "lax" else 0

    @property
    def max_node_count(self) -> int:
        return self.a.max_row_nnz + self.b.max_row_nnz

    @property
    def mean_node_count(self) -> float:
        a, b = self.a, self.b
        return a.nnz / (a.stride * a.n_actions) + b.nnz / (b.stride * b.n_actions)

    @property
    def is_narrow(self) -> Any:
        """Whether `NarrowRowSolver` applies. It indexes the matrix and its copies with 32 bits."""
        is_small = self.a.n_states * self.b.stride < 2**31
        return is_small & (np.maximum(self.a.max_row_nnz, self.b.max_row_nnz) <= MAX_TABLEAU_SIDE)

    def should_vectorize(self) -> Any:
        return self.kind != "mico" and not self.resolves_rare_events and self.is_large()

    def is_large(self) -> Any:
        """Whether the job justifies compiling faster kernels. The extents may hold arrays."""
        work = (
            self.a.n_states
            * self.b.n_states
            * (_ENTRY_WORK + self.action_pair_count * self.mean_node_count**2)
        )
        return work >= (_MIN_VECTORIZED_BATCH_WORK if self.is_batch else _MIN_VECTORIZED_WORK)

    def estimate_sweep_seconds(self) -> float:
        a, b, nodes = self.a, self.b, self.mean_node_count
        per_term = 2e-10 * nodes if self.is_linear else 1e-9 * nodes**2
        return a.n_states * b.n_states * self.action_pair_count * per_term + 1e-6

    def schedule(self, config: DistanceConfig, pair_count: int = 1) -> tuple[int, float]:
        """Return the number of threads, and a conservative estimate of the time on one thread."""
        a, per_sweep = self.a, pair_count * self.estimate_sweep_seconds()
        limit = min(
            pair_count if self.is_batch else a.n_states,
            get_synchronized_worker_count(config.workers),
        )
        worker_count = max(1, min(limit, int(per_sweep / _SECONDS_PER_WORKER)))
        return worker_count, per_sweep * 40 / (1 - config.c)

    def count_bytes(self, row_count: int, worker_count: int) -> int:
        """The memory of that many matrix rows, and of each worker's transport problem."""
        arc_count = self.a.max_row_nnz * self.b.max_row_nnz
        return 8 * (row_count * self.b.stride + worker_count * arc_count)


def estimate_plan_count(a: kernels.PackedModel, b: kernels.PackedModel) -> int:
    """The distinct plans of two regular models such as grids and queues, or 0 for other models."""
    if max(a.max_row_nnz, b.max_row_nnz) > _MAX_REGULAR_NNZ:
        return 0
    pair_count = _count_probability_vectors(a) * _count_probability_vectors(b)
    return pair_count * _PLANS_PER_VECTOR_PAIR if pair_count <= _MAX_VECTOR_PAIRS else 0


def _count_probability_vectors(model: kernels.PackedModel) -> int:
    starts = model.offsets[:-1]
    positions = np.arange(len(model.mass)) - np.repeat(starts, np.diff(model.offsets))
    return len(np.unique(np.add.reduceat(model.mass * (1 + positions**3), starts)))
