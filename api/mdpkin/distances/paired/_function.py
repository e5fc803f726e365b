"""The public function, and the validation of its pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdpkin_kernels.types import Floats, Ints

from ..._validation import check_int_array
from ...model import MDP, check_model, check_state
from .._actions import ActionMap
from .._config import DistanceConfig, Kind
from .._cost import add_cost
from .._packing import check_comparable
from ._solver import compute_paired_distances


def paired_state_distances(
    a: MDP,
    b: MDP | None = None,
    *,
    pairs: Any,
    c: float = 0.5,
    tol: float = 1e-8,
    kind: Kind = "bisimulation",
    cost: ArrayLike | None = None,
    reward_weight: float = 1.0,
    actions: ActionMap | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Floats:
    """Compute the `state_distances` of the listed pairs only.

    A search from each pair narrows a lower and an upper bound on its distance, and explores other
    pairs only as far as `tol` needs (Bacci et al., 2013). Where that is slower, the call computes
    the matrix of the states that can affect the result.

    Parameters
    ----------
    a, b : MDP
        The models. Without `b`, both states of a pair belong to `a`.
    pairs : array of shape (n, 2), or iterable of pairs
        A state of `a` and a state of `b` in each row, by index, or by string or tuple label.
    tol : float
        The maximum absolute error of every distance, as a fraction of the range of both models'
        rewards, or of the largest `cost`. This bound is proven, and includes rounding error. A
        larger value explores fewer pairs.
    c, kind, cost, reward_weight, actions, workers, progress
        As in `state_distances`.

    Returns
    -------
    ndarray of shape (n,)
        The distance of each pair.

    Raises
    ------
    ValueError
        If a state does not exist, or for the same causes as `state_distances`.
    MemoryError
        If neither the search nor the matrix fits in the available memory.

    References
    ----------
    Bacci, G., Bacci, G., Larsen, K. G. and Mardare, R. (2013). On-the-fly exact computation of
    bisimilarity distances. *TACAS*.

    Examples
    --------
    >>> import mdpkin as mk
    >>> a = mk.MDP.from_successors([[0], [1]], [0.0, 1.0])
    >>> b = mk.MDP.from_successors([[0], [1]], [0.0, 3.0])
    >>> mk.paired_state_distances(a, b, pairs=[(0, 1), (1, 0)]).round(6).tolist()
    [6.0, 2.0]
    """
    a = check_model("a", a)
    b = a if b is None else check_model("b", b)
    states, other_states = _check_pairs(pairs, a, b)
    config = DistanceConfig(c, tol, kind, reward_weight, actions, None, workers, progress)
    config = add_cost(config, cost, a, b)
    if not len(states):
        check_comparable(a, b, config)
        return np.empty(0)
    return config.reward_weight * compute_paired_distances(a, b, states, other_states, config)


def _check_pairs(pairs: Any, a: MDP, b: MDP) -> tuple[Ints, Ints]:
    if isinstance(pairs, Iterator):
        pairs = list(pairs)
    if isinstance(pairs, list | tuple) and (a.grid or b.grid or a.state_labels or b.state_labels):
        pairs = [_resolve_labels(pair, index, a, b) for index, pair in enumerate(pairs)]
    indices = check_int_array("pairs", pairs)
    indices = indices.reshape(0, 2) if indices.shape == (0,) else indices
    if indices.ndim != 2 or indices.shape[1] != 2:
        raise ValueError(
            f"pairs must have shape (n, 2), with a row for each pair of states, not {indices.shape}"
        )
    sizes = np.array([a.n_states, b.n_states])
    if len(invalid := np.argwhere((indices < -sizes) | (indices >= sizes))):
        row, column = invalid[0]
        raise ValueError(
            f"pairs[{row}][{column}] must be a state from 0 to {sizes[column] - 1}, "
            f"not {indices[row, column]}"
        )
    return indices[:, 0] % a.n_states, indices[:, 1] % b.n_states


def _resolve_labels(pair: Any, index: int, a: MDP, b: MDP) -> Any:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        return pair
    return check_state(a, f"pairs[{index}][0]", pair[0]), check_state(
        b, f"pairs[{index}][1]", pair[1]
    )
