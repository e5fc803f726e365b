"""Starts an iteration from a user's matrix, from the envelope or from the reward gaps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.types import Floats, Ints

from .._validation import check_float_array
from ..model import MDP
from ._config import DistanceConfig
from ._cost import pack_table
from ._envelope import clip_to_bounds, compute_deviations, start_from_estimates
from ._packing import Layout
from ._workload import Workload

# Vector sweeps beyond the cost of one matrix sweep. More give small models a better start.
_SINK_SWEEPS = 1000


class StartingMatrix(NamedTuple):
    """A validated `d0=` argument."""

    matrix: Floats  # may be the caller's own array
    terminal_rows: Ints
    terminal_columns: Ints


def check_starting_matrix(d0: ArrayLike, a: MDP, b: MDP, config: DistanceConfig) -> StartingMatrix:
    if config.mean_change is not None:
        raise ValueError("d0 must be None with mean_change, whose sweeps start from 0")
    matrix, shape = check_float_array("d0", d0), (a.n_states, b.n_states)
    if matrix.shape != shape:
        raise ValueError(
            f"d0 must have shape {shape}, one entry per pair of states, not {matrix.shape}"
        )
    if np.isnan(matrix.max()):
        raise ValueError(
            f"d0 must not hold NaN, but d0{np.argwhere(np.isnan(matrix))[0].tolist()} is nan"
        )
    return StartingMatrix(matrix, np.flatnonzero(a.terminal), np.flatnonzero(b.terminal))


class IterationStart(NamedTuple):
    first: Layout
    second: Layout
    config: DistanceConfig
    workload: Workload
    iteration: kernels.IterationConfig
    shared: kernels.SharedWorkspace

    def fill_matrix(
        self,
        a: kernels.PackedModel,
        b: kernels.PackedModel,
        d0: StartingMatrix | None,
        resolve: bool,
    ) -> bool:
        """Fill the matrix of `pack_models`' `a` and `b`, or return False to start from 0."""
        first, second, config, workload, iteration, shared = self
        if d0 is None and workload.is_deterministic:
            return False
        is_sparse = first.has_sparse_rewards and second.has_sparse_rewards
        is_deep = resolve or (is_sparse and workload.is_large())
        has_envelope = is_deep and config.cost is None and not workload.is_deterministic
        d = shared.d.reshape(-1, b.stride)
        if d0 is not None:
            self._copy_matrix(d0, d[: a.n_states])
        elif has_envelope and start_from_estimates(first, second, config, shared, iteration.atol):
            return True
        elif config.kind == "bisimulation" and not (workload.is_narrow or workload.is_large()):
            _write_gaps(a, b, d[: a.n_states])
        else:
            return False
        d[a.n_states :] = d[shared.partner_row[a.n_states :]]
        if d0 is not None and has_envelope:
            clip_to_bounds(first, second, config, shared)
        return True

    def _copy_matrix(self, d0: StartingMatrix, matrix: Floats) -> None:
        """`d0` includes `reward_weight`, and `matrix` does not."""
        first, second, config, _, iteration, _ = self
        pack_table(
            d0.matrix[:, :, None], first.model_state, second, (0,), config.workers, matrix.ravel()
        )
        matrix.clip(0.0, config.reward_weight * iteration.max_distance, out=matrix)
        if config.reward_weight != 1:
            matrix /= config.reward_weight
        entries, padding = np.hsplit(matrix, [second.packed.n_states])
        if config.cost is None:
            _fill_sink_row(entries, first, second, d0.terminal_rows, config.c)
            _fill_sink_row(entries.T, second, first, d0.terminal_columns, config.c)
        if iteration.is_symmetric:  # only the entries that change are mirrored later
            np.minimum(entries, entries.T, out=entries)
        padding[:] = entries[:, -1:]


def _write_gaps(a: kernels.PackedModel, b: kernels.PackedModel, matrix: Floats) -> None:
    """Wide rows' first plans would otherwise be made for zero costs, and need many pivots later.

    `VectorizedUpdater` does this itself. The updater for small jobs would compile for longer.
    """
    rewards = a.reward.reshape(a.n_actions, -1).T[: a.n_states, :, None]
    other_rewards = b.reward.reshape(a.n_states if b.reward_state_step else 1, -1, b.stride)
    np.fmax.reduce(np.abs(rewards - other_rewards), axis=1, initial=0.0, out=matrix)


def _fill_sink_row(matrix: Floats, own: Layout, other: Layout, terminal: Ints, c: float) -> None:
    """A user's matrix has no row for the sink, which is bisimilar to any terminal state."""
    if len(terminal):
        matrix[0] = matrix[own.packed_index[terminal[0]]]
    elif own.packed.n_sink_states:
        matrix[0] = compute_deviations(other.packed, np.zeros(1), c, _SINK_SWEEPS + len(matrix))[0]
