"""The state distances of one pair of models, and what is derived from them."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from mdpkin_kernels.distance import compute_action_terms, compute_task_error
from mdpkin_kernels.types import Floats, Ints

from .._runtime import run_interruptible_kernels
from .._validation import set_readonly
from ..model import MDP
from . import _coupling
from ._config import DistanceConfig, Precision
from ._cost import pack_models
from ._equivalence import EquivalenceClasses, find_equivalence_classes
from ._fixed_point import check_matrix_memory, solve_fixed_point
from ._packing import pad_states
from ._reconciliation import LayoutPair, get_layout_pair
from ._task_driver import compute_task_distances, lacks_six_digits
from ._warm_start import StartingMatrix
from ._workspace import allocate_transport_updater

NEAR_UNDERFLOW = 1e-270


class DistanceSolution:
    """Computes the state distances between `a` and `b`, whose arguments are already validated."""

    def __init__(
        self,
        a: MDP,
        b: MDP,
        config: DistanceConfig,
        precision: Precision,
        weights: Any = None,
        layouts: LayoutPair | None = None,
        d0: StartingMatrix | None = None,
    ) -> None:
        check_matrix_memory(a.n_states, b.n_states, 16 * a.n_states * b.n_states)
        self.a, self.b, self.config, self._weights = a, b, config, weights
        first, second, weights, self.correspondence = layouts or get_layout_pair(
            a, b, config, weights
        )
        result = solve_fixed_point(first, second, config, precision, d0)
        matrix = result.export_matrix(config.workers)
        if config.reward_weight != 1:
            matrix *= config.reward_weight
        self.matrix: Floats = set_readonly(matrix)
        states = first.farthest_first, second.farthest_first
        self.problem = _coupling.build_transport_problem(*states, weights)
        self._is_final = precision == "resolved" or config.mean_change is not None
        # The error that the reduction to a task distance may still add.
        remaining = config.reward_weight * (result.config.allowed_error - result.error_bound)
        self._remaining_tolerance = remaining if precision == "task" and not self._is_final else 0.0
        # To halve the memory, the packed matrix is dropped. These entries are needed to rebuild it.
        d = result.d.reshape(-1, second.packed.stride)[: first.packed.n_states]
        self._auxiliary_entries = (
            d.take(first.auxiliary_states, 0),
            d.take(second.auxiliary_states, 1),
        )
        self.result = result._replace(d=np.empty(0))

    @property
    def resolved(self) -> DistanceSolution:
        """The solution in which every entry has six digits."""
        return self if self._is_final else self._refined

    @cached_property
    def _refined(self) -> DistanceSolution:
        return DistanceSolution(self.a, self.b, self.config, "resolved", self._weights)

    def compute_task_distance(self, metric: str) -> float:
        def evaluate(_: object, resolve: bool) -> tuple[Floats, Floats]:
            solution = self.resolved if resolve else self
            value = solution._reduce_matrix(metric)
            return np.array([value]), np.array([solution._bound_error(value)])

        return float(compute_task_distances(evaluate)[0])

    def _reduce_matrix(self, metric: str) -> float:
        if metric == "hausdorff":
            return float(_coupling.find_nearest_distances(self.matrix, self.problem).max())
        workers, tolerance = self.config.workers, self._remaining_tolerance
        return _coupling.compute_transport_cost(self.matrix, self.problem, workers, tolerance)

    def _bound_error(self, value: float) -> float:
        if self._is_final:
            return 0.0
        weight, result = self.config.reward_weight, self.result
        return weight * compute_task_error(value / weight, result.config, result.max_entry)

    def find_farthest_states(self, count: int) -> list[tuple[str, int, int]]:
        """The states farthest from their nearest, as (``"a"`` or ``"b"``, state, nearest)."""
        hausdorff = self.compute_task_distance("hausdorff")
        is_coarse = lacks_six_digits(hausdorff, self._bound_error(hausdorff))
        matrix, farthest = self.resolved.matrix if is_coarse else self.matrix, []
        rows, columns = np.sort(self.problem.rows), np.sort(self.problem.columns)
        order = np.argsort(-_coupling.find_nearest_distances(matrix, self.problem), kind="stable")
        for index in order[:count]:
            if index < len(rows):
                state = int(rows[index])
                farthest.append(("a", state, int(columns[matrix[state, columns].argmin()])))
            else:
                state = int(columns[index - len(rows)])
                farthest.append(("b", state, int(rows[matrix[rows, state].argmin()])))
        return farthest

    @cached_property
    def coupling(self) -> _coupling.Coupling:
        return self.find_coupling(find_equivalence_classes(self.a, self.b, self.config))

    def find_coupling(self, classes: EquivalenceClasses | None) -> _coupling.Coupling:
        """Equivalent states are coupled first in a copy, and where underflow causes ties."""
        matrix, workers = self.resolved.matrix, self.config.workers
        if classes is not None and (
            classes.has_equal_masses(self.problem)
            or np.count_nonzero(matrix < NEAR_UNDERFLOW) > classes.count_pairs()
        ):
            return _coupling.find_optimal_coupling(matrix, self.problem, workers, classes[:2])
        return _coupling.find_optimal_coupling(matrix, self.problem, workers)

    def compute_action_terms(self, states: Ints, other_states: Ints) -> Floats:
        """w · |r − r'| + c · W_d at these entries, for each pair of actions that is compared."""
        first, second, _, config, workload, *_ = self.result
        (a, b), d = pack_models(first, second, self.config), self._packed_matrix
        updater = allocate_transport_updater(workload, range(0), 0)
        entries = first.packed_index[states], second.packed_index[other_states]
        terms = np.empty((len(states), workload.action_pair_count))
        job = partial(compute_action_terms, a, b, config, d, updater, *entries, terms)
        run_interruptible_kernels([job], terms.size * 1e-8 * (a.max_row_nnz + b.max_row_nnz) ** 3)
        return self.config.reward_weight * terms

    def gather_packed_entries(self, rows: Ints, columns: Ints) -> Floats:
        """The distances between these packed states, without `reward_weight`."""
        first, second = self.result.first, self.result.second
        block = self.matrix[np.ix_(first.model_state[rows], second.model_state[columns])]
        block /= self.config.reward_weight
        auxiliary_rows, auxiliary_columns = self._auxiliary_entries
        i, k = np.nonzero(rows[:, None] == first.auxiliary_states)
        block[i] = auxiliary_rows[np.ix_(k, columns)]
        j, k = np.nonzero(columns[:, None] == second.auxiliary_states)
        block[:, j] = auxiliary_columns[np.ix_(rows, k)]
        return block

    @cached_property
    def _packed_matrix(self) -> Floats:
        a, b = self.result.first.packed, self.result.second.packed
        return self.gather_packed_entries(np.arange(a.n_states), pad_states(b.n_states)).ravel()
