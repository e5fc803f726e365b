"""Distances between the states of two models."""

import reprlib
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdpkin_kernels.types import Floats

from .._runtime import check_memory
from .._validation import check_distribution, set_readonly
from ..model import MDP, check_action, check_model, check_state, get_state_label
from ._actions import Action, ActionMap
from ._config import DistanceConfig, Kind, Precision
from ._cost import add_cost
from ._solution import DistanceSolution
from ._transition_coupling import couple_transitions
from ._warm_start import check_starting_matrix

Weights = tuple[ArrayLike | None, ArrayLike | None]


class FarthestState(NamedTuple):
    """The state that attains a Hausdorff distance: see `StateDistances.hausdorff_state`."""

    model: str
    """The model that the state belongs to: ``"a"`` or ``"b"``."""
    state: int
    """The index of the state."""
    nearest: int
    """The index of the nearest state of the other model."""
    label: Hashable
    """The state's label, or its index if it has none."""


@dataclass(frozen=True, eq=False, repr=False)
class StateDistances:
    """The result of `state_distances`.

    The task distances and the coupling are computed on first use. If the small entries of `matrix`
    are not accurate enough for one of them, the iteration runs again at a higher precision.

    Attributes
    ----------
    matrix : ndarray of shape (a.n_states, b.n_states)
        The distance between each state of `a` and each state of `b`. It is read-only.
    error_bound : float
        A proven bound on the absolute error of every entry, including rounding error.
    n_iter : int
        The number of sweeps of the fixed-point iteration.
    a, b : MDP
        The models.

    Examples
    --------
    >>> import mdpkin as mk
    >>> a = mk.MDP.from_successors([[0], [1]], [0.0, 1.0])
    >>> b = mk.MDP.from_successors([[0], [1]], [0.0, 3.0])
    >>> d = mk.state_distances(a, b)
    >>> round(d.kantorovich, 6), round(d.hausdorff, 6)
    (2.0, 4.0)
    >>> d.hausdorff_state
    FarthestState(model='b', state=1, nearest=1, label=1)
    >>> d.coupling.tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """

    matrix: Floats
    error_bound: float
    n_iter: int
    a: MDP
    b: MDP
    _solution: DistanceSolution

    @cached_property
    def hausdorff(self) -> float:
        """The largest distance from a state of either model to its nearest state in the other."""
        return self._solution.compute_task_distance("hausdorff")

    @cached_property
    def hausdorff_state(self) -> FarthestState:
        """The state that attains `hausdorff`."""
        ((model, state, nearest),) = self._solution.find_farthest_states(1)
        return FarthestState(model, state, nearest, get_state_label(getattr(self, model), state))

    @cached_property
    def kantorovich(self) -> float:
        """The optimal transport cost between the states of `a` and those of `b`."""
        return self._solution.compute_task_distance("kantorovich")

    @cached_property
    def coupling(self) -> Floats:
        """An optimal coupling, shaped like `matrix`. Its sum is 1 and its cost `kantorovich`."""
        check_memory(self.matrix.nbytes, "The coupling")
        coupling, (rows, columns, mass) = np.zeros(self.matrix.shape), self._solution.coupling
        coupling[rows, columns] = mass
        return set_readonly(coupling)

    def get_transition_coupling(
        self,
        state: Hashable,
        other_state: Hashable,
        action: Action | None = None,
        other_action: Action | None = None,
    ) -> Any:
        """Return the joint distribution of the next states that minimises the mean of `matrix`.

        It attains the W_d in the definition of the distance. For ``kind="mico"``, it is the
        independent coupling. A terminal state stays where it is. If a model is estimated, the
        marginals are the pooled rows that the distance uses.

        Parameters
        ----------
        state, other_state : int, str or tuple
            A state of `a` and a state of `b`, by index or label.
        action : int or str, optional
            An action of `a`, by index or name. It may be omitted if `a` has only one.
        other_action : int or str, optional
            An action of `b`. The default is the one that corresponds to `action` or, for
            ``kind="lax"``, the one that is nearest to it.

        Returns
        -------
        scipy.sparse.csr_array of shape (a.n_states, b.n_states)
            Its row sums are the next-state distribution of `a`, and its column sums that of `b`.

        Raises
        ------
        ValueError
            If an action is unavailable in its state, or has no sample there.

        Examples
        --------
        >>> import mdpkin as mk
        >>> a = mk.MDP([[[0.5, 0.5]], [[0.0, 1.0]]], [0.0, 1.0])
        >>> b = mk.MDP([[[0.75, 0.25]], [[0.0, 1.0]]], [0.0, 1.0])
        >>> mk.state_distances(a, b).get_transition_coupling(0, 0).toarray().round(6).tolist()
        [[0.5, 0.0], [0.25, 0.25]]
        """
        if action is None and self.a.n_actions > 1:
            raise TypeError(f"action is required, since the model has {self.a.n_actions} actions")
        return couple_transitions(
            self._solution,
            check_state(self.a, "state", state),
            check_state(self.b, "other_state", other_state),
            0 if action is None else check_action(self.a, "action", action),
            None if other_action is None else check_action(self.b, "other_action", other_action),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        set_readonly(self.matrix)

    def __repr__(self) -> str:
        config = self._solution.config
        return (
            f"StateDistances({self.a.n_states} × {self.b.n_states}, kind={config.kind!r}, "
            f"c={config.c}, largest {self.matrix.max():.4g}, "
            f"error_bound={self.error_bound:.2g}, n_iter={self.n_iter})"
        )


def get_resolved_matrix(distances: StateDistances) -> Floats:
    """Return the matrix with six significant digits in every entry, computing it on first use."""
    return distances._solution.resolved.matrix


def state_distances(
    a: MDP,
    b: MDP | None = None,
    *,
    c: float = 0.5,
    tol: float = 1e-8,
    kind: Kind = "bisimulation",
    cost: ArrayLike | None = None,
    reward_weight: float = 1.0,
    actions: ActionMap | None = None,
    weights: Weights | None = None,
    d0: ArrayLike | StateDistances | None = None,
    resolve: bool = False,
    mean_change: float | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> StateDistances:
    """Compute the distance between each state of one model and each state of another.

    The bisimulation metric (Ferns et al., 2004; between two models, Song et al., 2016) is the
    unique fixed point of

        d(s, t) = max over actions u of  δ(s, u, t, u)
        δ(s, u, t, v) = w · |r(s, u) − r'(t, v)| + c · W_d(P(s, u), P'(t, v))

    where r and P are the expected rewards and the transition probabilities of `a`, r' and P' are
    those of `b`, w is `reward_weight`, and W_d is the Kantorovich (1-Wasserstein) distance with
    the ground cost d. The lax bisimulation metric (Taylor et al., 2008) takes the Hausdorff
    distance between the sets of available actions instead:

        d(s, t) = max(max_u min_v δ(s, u, t, v), max_v min_u δ(s, u, t, v))

    The MICo distance (Castro et al., 2021) replaces W_d by the mean of d under the independent
    coupling of the successors.

    If a model is estimated from samples, corresponding rows that the samples do not distinguish
    are pooled first, and an unsampled row is consistent with any other. `error_bound` then covers
    the numerical error, not the sampling error.

    Parameters
    ----------
    a, b : MDP
        The models. Without `b`, `a` is compared with itself, and only one triangle of the
        symmetric matrix is computed.
    c : float in [0, 1)
        The discount factor of the metric. With ``c >= gamma`` and w = 1, the bisimulation and lax
        metrics bound the difference between the optimal values of two states.
    tol : float
        The maximum absolute error, as a fraction of the range of both models' rewards, or of the
        largest `cost`. A very large penalty does not reduce the accuracy of the entries that do not
        depend on it.
    kind : {"bisimulation", "lax", "mico"}
        The state metric. With ``"lax"``, the actions may differ in order, number and availability.
        ``"mico"`` takes models with one action, such as ``mdp.under(policy)``.
    cost : array, (S, S') or (S, S', A), optional
        Finite, non-negative costs that replace |r(s, u) − r'(t, v)|; the rewards are then ignored.
        An episode that terminates stays in the state that it has reached, and keeps its costs. With
        ``kind="lax"``, the cost cannot depend on the action.
    reward_weight : float
        The weight w of the reward term. Some papers use ``1 - c``.
    actions : mapping or sequence, optional
        For actions of `a`, the corresponding actions of `b`, by name or index. By default, actions
        correspond by name if both models name them, and otherwise by index.
    weights : pair of arrays, optional
        The state weights of `a` and of `b` in the task distances; None means uniform. The
        Hausdorff distance excludes the states of weight 0.
    d0 : array of shape (S, S') or StateDistances, optional
        Where the iteration starts, such as the result for another `c` or policy. It changes the
        time, and never the result beyond `error_bound`. It is not used with `resolve`.
    resolve : bool
        Whether to also compute every entry, however small, to six significant digits.
    mean_change : float, optional
        Sweep synchronously from zero, and stop when the mean absolute change is at most this
        value. Song et al. use 0.01, and the option exists to reproduce their results: `tol` is
        ignored, and `error_bound` may be large.
    workers : int, optional
        The maximum number of threads. The default, and the limit, is the number of available cores.
    progress : bool, optional
        Whether to show a progress bar. By default, one appears after a second on a terminal or in
        a notebook.

    Returns
    -------
    StateDistances
        The matrix and its error bound, from which the task distances and the coupling derive.

    Raises
    ------
    ValueError
        If the actions do not correspond, if `cost` or `d0` is invalid, or if rounding error makes
        `tol` unreachable.
    MemoryError
        If the matrix does not fit in the available memory.

    References
    ----------
    Ferns, N., Panangaden, P. and Precup, D. (2004). Metrics for finite Markov decision processes.
    *UAI*.

    Song, J., Gao, Y., Wang, H. and An, B. (2016). Measuring the distance between finite Markov
    decision processes. *AAMAS*.

    Taylor, J., Precup, D. and Panangaden, P. (2008). Bounding performance loss in approximate MDP
    homomorphisms. *NIPS*.

    Castro, P. S., Kastner, T., Panangaden, P. and Rowland, M. (2021). MICo: Improved
    representations via sampling-based state similarity for Markov decision processes. *NeurIPS*.

    Moulos, V. (2021). Bicausal optimal transport for Markov chains via dynamic programming. *ISIT*.

    Examples
    --------
    Every state here has a self-loop, so a reward difference of 1 gives 1 / (1 − c) = 2.

    >>> import mdpkin as mk
    >>> a = mk.MDP.from_successors([[0], [1]], [0.0, 1.0])
    >>> b = mk.MDP.from_successors([[0], [1]], [0.0, 3.0])
    >>> mk.state_distances(a, b, c=0.5).matrix.round(6).tolist()
    [[0.0, 6.0], [2.0, 4.0]]
    >>> mk.state_distances(a, b, c=0.5, cost=[[0, 1], [1, 5]]).matrix.round(6).tolist()
    [[0.0, 2.0], [2.0, 10.0]]
    """
    a = check_model("a", a)
    b = a if b is None else check_model("b", b)
    config = DistanceConfig(c, tol, kind, reward_weight, actions, mean_change, workers, progress)
    precision: Precision = "resolved" if resolve else "tolerance"
    config = add_cost(config, cost, a, b, copy=True)  # the result may iterate again later
    d0 = d0.matrix if isinstance(d0, StateDistances) else d0
    start = None if d0 is None else check_starting_matrix(d0, a, b, config)
    # A distance of 0 would take 700 / (1 − c) sweeps to resolve from a positive start.
    solution = DistanceSolution(
        a, b, config, precision, check_weight_pair(weights, a, b), d0=None if resolve else start
    )
    error_bound = solution.result.error_bound * config.reward_weight
    return StateDistances(solution.matrix, error_bound, solution.result.n_iter, a, b, solution)


def check_weight_pair(weights: Weights | None, a: MDP, b: MDP) -> tuple[Floats, Floats] | None:
    """Validate a `weights=` argument, and normalise each model's weights to sum to 1."""
    if weights is None:
        return None
    if not isinstance(weights, tuple | list) or len(weights) != 2:
        raise TypeError(
            "weights must be a pair with an array or None for each of the two models, "
            f"not {reprlib.repr(weights)}"
        )
    first, second = (
        check_distribution(name, np.ones(mdp.n_states) if vector is None else vector, mdp.n_states)
        for name, vector, mdp in zip(("weights[0]", "weights[1]"), weights, (a, b), strict=True)
    )
    return first, second
