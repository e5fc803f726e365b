"""The listed pairs as entries of a matrix, which the ordinary iteration computes."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from mdpkin_kernels.distance import PriorBounds
from mdpkin_kernels.types import Bools, Floats, Ints

from ..._runtime import get_worker_count
from .._config import DistanceConfig
from .._cost import count_cost_bytes
from .._envelope import find_typical_rewards
from .._fixed_point import solve_fixed_point
from .._packing import Layout
from .._workload import Extent, Workload
from ._restriction import find_relevant_states, restrict_layout

# The time of an iteration at c = 0.5 in full sweeps, with sparse and with other rewards, and the
# factor for updates without transport problems. Larger values favour the search.
_SPARSE_SWEEPS, _DENSE_SWEEPS, _LINEAR_FACTOR = 1.25, 4, 8


class MatrixJob(NamedTuple):
    first: Layout
    second: Layout
    rows: Ints  # packed states
    columns: Ints
    config: DistanceConfig

    @property
    def workload(self) -> Workload:
        a, b = Extent.from_model(self.first.packed), Extent.from_model(self.second.packed)
        return Workload(a, b, self.config.kind, resolves_rare_events=False)

    def estimate_seconds(self) -> float:
        """On one thread, within a factor of about 5."""
        (first, second, _, _, config), workload = self, self.workload
        is_sparse = first.has_sparse_rewards and second.has_sparse_rewards and config.cost is None
        sweeps = (_SPARSE_SWEEPS if is_sparse else _DENSE_SWEEPS) / math.sqrt(2 * (1 - config.c))
        return (
            workload.estimate_sweep_seconds()
            * sweeps
            * (_LINEAR_FACTOR if workload.is_linear else 1)
        )

    def count_bytes(self) -> int:
        """At least what `solve_fixed_point` checks: the matrix, its copies and an export."""
        row_count = 3 * self.first.packed.n_states
        worker_count = get_worker_count(self.config.workers)
        cost_bytes = count_cost_bytes(self.first, self.second, self.config.cost)
        return self.workload.count_bytes(row_count, worker_count) + cost_bytes

    def compute_entries(self) -> Floats:
        d = solve_fixed_point(self.first, self.second, self.config).d
        return d[self.rows * self.second.packed.stride + self.columns]

    def restrict_models(
        self, selection: Bools | Ints, prior: PriorBounds, max_error: float
    ) -> Self:
        """The job of the selected pairs, with half of `tol` and an added error of `max_error`."""
        first, second, rows, columns, config = self
        rows = rows[selection]
        columns = columns[selection]
        typical = find_typical_rewards(first.packed, config.kind)

        def restrict_model(layout: Layout, roots: Ints, deviations: Floats) -> tuple[Layout, Ints]:
            bounds = np.broadcast_to(prior.max_distance, layout.packed.n_states)
            bounds = deviations + prior.deviation_error if len(deviations) else bounds
            is_relevant = find_relevant_states(
                layout.packed, roots, bounds, config.c, max_error / 2
            )
            return restrict_layout(layout, is_relevant, typical)

        if first is second:  # which keeps the matrix symmetric
            first, row_index = second, column_index = restrict_model(
                first, np.append(rows, columns), prior.u
            )
        else:
            first, row_index = restrict_model(first, rows, prior.u)
            second, column_index = restrict_model(second, columns, prior.v)
        config = replace(config, tol=config.tol / 2)
        return type(self)(first, second, row_index[rows], column_index[columns], config)
