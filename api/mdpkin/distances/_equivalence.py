"""Exact bisimulation classes across two models, for ties that distances cannot resolve."""

from typing import NamedTuple

import numpy as np

from mdpkin_kernels.types import Dynamics, Ints

from .._validation import set_readonly
from ..model import MDP, get_dynamics, select_rows
from ._actions import find_shared_actions
from ._bisimulation import compute_bisimulation_labels
from ._config import DistanceConfig
from ._coupling import build_transport_problem
from ._transport import TransportProblem


class EquivalenceClasses(NamedTuple):
    """A class for each state of two models and, for the lax kind, for each state and action."""

    first: Ints
    second: Ints
    first_actions: Ints
    second_actions: Ints

    def count_pairs(self) -> int:
        """The number of pairs of states, one of each model, that share a class."""
        return int(np.bincount(self.second, minlength=self.first.max() + 1)[self.first].sum())

    def has_equal_masses(self, problem: TransportProblem) -> bool:
        imbalance = np.zeros(max(self.first.max(), self.second.max()) + 1, np.int64)
        np.add.at(imbalance, self.first[problem.rows], problem.supply)
        np.subtract.at(imbalance, self.second[problem.columns], problem.demand)
        return not imbalance.any()


def find_equivalence_classes(a: MDP, b: MDP, config: DistanceConfig) -> EquivalenceClasses | None:
    """Return None if a model is estimated, with a cost, or if `mean_change` stops the iteration."""
    is_estimated = a.visits is not None or b.visits is not None
    if is_estimated or config.cost is not None or config.mean_change is not None:
        return None
    models = get_dynamics(a), get_dynamics(b)
    if config.kind == "lax":
        first, second = map(_split_actions, models)
    else:
        actions = find_shared_actions(a, b, config.actions)
        first, second = map(_select_actions, models, actions, strict=True)
    labels = np.split(compute_bisimulation_labels(_join_models(first, second)), [len(first.reward)])
    states, pairs = [], []
    for mdp, model, classes in zip((a, b), models, labels, strict=True):
        states.append(classes[: mdp.n_states].astype(np.int64))
        pairs.append(classes[len(model.reward) :].reshape(-1, mdp.n_actions))
    return EquivalenceClasses(states[0], states[1], pairs[0], pairs[1])


def are_equivalent(a: MDP, b: MDP, config: DistanceConfig) -> bool:
    """Whether the Kantorovich distance is 0 in exact arithmetic, as for a renumbered copy."""
    classes = find_equivalence_classes(a, b, config)
    uniform = build_transport_problem(np.arange(a.n_states), np.arange(b.n_states), None)
    return classes is not None and classes.has_equal_masses(uniform)


def _select_actions(model: Dynamics, actions: tuple[int, ...]) -> Dynamics:
    return select_rows(model, np.arange(model.reward.size).reshape(model.reward.shape)[:, actions])


def _split_actions(model: Dynamics) -> Dynamics:
    """A chain that moves from a state to a node for one of its actions, and then to a successor.

    Its bisimulation classes do not depend on the order of the actions. States have the reward inf.
    """
    available = model.reward > -np.inf
    action_counts = available.sum(axis=1)
    return Dynamics(
        np.concatenate([[0], action_counts.cumsum(), action_counts.sum() + model.offsets[1:]]),
        np.append(len(action_counts) + np.flatnonzero(available), model.successor).astype(np.int32),
        np.append((1 / action_counts).repeat(action_counts), model.probability),
        np.append(np.full(len(action_counts), np.inf), model.reward)[:, None],
    )


def _join_models(first: Dynamics, second: Dynamics) -> Dynamics:
    """The disjoint union."""
    return Dynamics(
        set_readonly(np.append(first.offsets, first.offsets[-1] + second.offsets[1:])),
        set_readonly(np.append(first.successor, len(first.reward) + second.successor)),
        set_readonly(np.append(first.probability, second.probability)),
        set_readonly(np.vstack([first.reward, second.reward])),
    )
