"""Distances between tasks, reduced from the distances between their states."""

import reprlib
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdpkin_kernels.types import Floats

from .._validation import check_distribution
from ..model import MDP, check_model
from ._actions import ActionMap
from ._batches import PairwiseConfig, TaskWeights
from ._config import DistanceConfig, Kind, Metric
from ._cost import add_cost
from ._solution import DistanceSolution
from ._tiles import compute_distance_table
from .states import Weights, check_weight_pair


def distance(
    a: MDP,
    b: MDP,
    *,
    metric: Metric = "kantorovich",
    c: float = 0.5,
    tol: float = 1e-8,
    kind: Kind = "bisimulation",
    cost: ArrayLike | None = None,
    reward_weight: float = 1.0,
    actions: ActionMap | None = None,
    weights: Weights | None = None,
    mean_change: float | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> float:
    """Compute the distance between two tasks, to six significant digits and within `tol`.

    It reduces the matrix d of `state_distances` to one number (Song et al., 2016):

        kantorovich = min over couplings π of p and q of  Σ π(s, t) · d(s, t)
        hausdorff = max(max_s min_t d(s, t), max_t min_s d(s, t))

    where p and q are the state weights of `a` and `b`, which are uniform by default. If a model is
    estimated from samples, only the differences that the samples support contribute.

    Parameters
    ----------
    a, b : MDP
        The tasks, whose rewards must be on the same scale. Start distributions are ignored.
    metric : {"kantorovich", "hausdorff"}
        The reduction. Every state contributes to the Kantorovich distance, whereas the
        worst-matched state alone determines the Hausdorff distance.
    c, tol, kind, cost, reward_weight, actions, weights, mean_change, workers, progress
        As in `state_distances`.

    Returns
    -------
    float
        The distance, in units of reward, or of `cost`.

    Raises
    ------
    ValueError
        If the actions do not correspond, or if rounding error makes `tol` unreachable.
    MemoryError
        If the matrix of state distances does not fit in the available memory.

    References
    ----------
    Song, J., Gao, Y., Wang, H. and An, B. (2016). Measuring the distance between finite Markov
    decision processes. *AAMAS*.

    Examples
    --------
    >>> import mdpkin as mk
    >>> a = mk.MDP.from_successors([[0], [1]], [0.0, 1.0])
    >>> b = mk.MDP.from_successors([[0], [1]], [0.0, 3.0])
    >>> round(mk.distance(a, b), 6), round(mk.distance(a, b, metric="hausdorff"), 6)
    (2.0, 4.0)
    >>> mk.distance(a, a.renumber([1, 0]))
    0.0
    """
    a, b = check_model("a", a), check_model("b", b)
    config = DistanceConfig(
        c, tol, kind, reward_weight, actions, mean_change, workers, progress, metric
    )
    config = add_cost(config, cost, a, b)
    solution = DistanceSolution(a, b, config, "task", check_weight_pair(weights, a, b))
    return solution.compute_task_distance(metric)


def pairwise_distances(
    xs: Iterable[Any],
    ys: Iterable[Any] | None = None,
    *,
    metric: Metric = "kantorovich",
    c: float = 0.5,
    tol: float = 1e-8,
    kind: Kind = "bisimulation",
    reward_weight: float = 1.0,
    actions: ActionMap | None = None,
    weights: Any = None,
    mean_change: float | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Floats:
    """Compute the `distance` between each task of one collection and each task of another.

    Parameters
    ----------
    xs, ys : TaskLibrary, or iterable or dict of MDP or Task
        The tasks. Without `ys`, the tasks of `xs` are compared with each other, and each unordered
        pair is computed once (unless `actions` is given).
    weights : array, list or callable, optional
        The state weights, as in `distance`: one array for all tasks, a list with an array or None
        for each task, or a function that maps a model to an array or None. With `ys`, a pair of
        these gives the weights for `xs` and for `ys`.
    executor : concurrent.futures.Executor, optional
        An executor that computes blocks of the table, such as a process pool or Dask's
        ``client.get_executor()``. By default, the threads of this process compute them.
    workers : int, optional
        The number of threads. The default is the number of available cores. With an `executor`, it
        is the number of threads for each block, and the default is 1.
    metric, c, tol, kind, reward_weight, actions, mean_change, progress
        As in `distance`.

    Returns
    -------
    ndarray of shape (len(xs), len(ys))
        Entry (i, j) is the distance between task i of `xs` and task j of `ys`.

    References
    ----------
    Song, J., Gao, Y., Wang, H. and An, B. (2016). Measuring the distance between finite Markov
    decision processes. *AAMAS*.

    Examples
    --------
    >>> import mdpkin as mk
    >>> tasks = [mk.MDP.from_successors([[0]], [reward]) for reward in (0.0, 1.0, 3.0)]
    >>> mk.pairwise_distances(tasks).round(6).tolist()
    [[0.0, 2.0, 6.0], [2.0, 0.0, 4.0], [6.0, 4.0, 0.0]]
    >>> mk.pairwise_distances(tasks[:1], tasks[1:]).round(6).tolist()
    [[2.0, 6.0]]
    """
    row_models = _check_models("xs", xs)
    column_models = None if ys is None else _check_models("ys", ys)
    if weights is not None:
        weights = _check_table_weights(weights, row_models, column_models)
    if column_models is None and actions is not None:
        column_models = row_models  # a mapping of actions need not be its own inverse
    config = DistanceConfig(
        c, tol, kind, reward_weight, actions, mean_change, workers, progress, metric
    )
    pairwise = PairwiseConfig(config, weights=weights)
    return compute_distance_table(row_models, column_models, pairwise, executor)


def _check_models(name: str, tasks: Iterable[Any]) -> list[MDP]:
    if not isinstance(tasks, Iterable):
        raise TypeError(f"{name} must be a list of models, not {type(tasks).__name__}")
    items = tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks)
    return [check_model(f"{name}[{key!r}]", getattr(task, "mdp", task)) for key, task in items]


def _check_table_weights(
    weights: Any, xs: list[MDP], ys: list[MDP] | None
) -> tuple[TaskWeights, TaskWeights]:
    if ys is None:
        return (_check_task_weights("weights", weights, xs),) * 2
    if callable(weights) or _is_vector(weights):
        weights = weights, weights
    if not isinstance(weights, tuple | list) or len(weights) != 2:
        raise TypeError(
            "with ys, weights must be a pair of the weights for xs and the weights for ys, "
            f"not {reprlib.repr(weights)}"
        )
    row_weights = _check_task_weights("weights[0]", weights[0], xs)
    return row_weights, _check_task_weights("weights[1]", weights[1], ys)


def _check_task_weights(name: str, weights: Any, models: list[MDP]) -> TaskWeights:
    if callable(weights):
        weights = list(map(weights, models))
    elif weights is None or _is_vector(weights):
        weights = [weights] * len(models)
    if not isinstance(weights, tuple | list | np.ndarray) or len(weights) != len(models):
        raise ValueError(f"{name} must hold an array or None for each of the {len(models)} tasks")
    return [
        None if vector is None else check_distribution(f"{name}[{index}]", vector, mdp.n_states)
        for index, (vector, mdp) in enumerate(zip(weights, models, strict=True))
    ]


def _is_vector(value: Any) -> bool:
    return isinstance(value, Collection) and all(isinstance(x, Real | np.bool_) for x in value)
