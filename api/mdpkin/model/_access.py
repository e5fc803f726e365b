"""What the other packages may read from an `MDP` beyond its public attributes."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate

from mdpkin_kernels.types import Dynamics, Outcomes

from .._validation import check_choice, check_index
from ._labels import Labels

if TYPE_CHECKING:
    from .mdp import MDP


def cache_per_model[**Arguments, Result](
    function: Callable[Concatenate[MDP, Arguments], Result],
) -> Callable[Concatenate[MDP, Arguments], Result]:
    """Memoise ``function(mdp, *hashable_arguments)`` for the lifetime of `mdp`."""

    @wraps(function)
    def get_result(mdp: MDP, /, *arguments: Any) -> Any:
        key = (function, arguments) if arguments else function  # saves hashing a tuple
        try:
            return mdp._derived[key]
        except KeyError:
            pass
        return mdp._derived.setdefault(key, function(mdp, *arguments))  # type: ignore[call-arg]

    return get_result  # type: ignore[return-value]


def get_dynamics(mdp: MDP) -> Dynamics:
    return mdp._dynamics


def get_outcomes(mdp: MDP) -> Outcomes:
    return mdp._outcomes


def get_explicit_labels(mdp: MDP) -> Labels:
    """The state labels that the user gave; None for a grid's implicit ``(row, column)``."""
    return mdp._labels


def get_unseen_rule(mdp: MDP) -> str:
    """The `unseen` argument with which the model was estimated."""
    return mdp._unseen


def get_state_label(mdp: MDP, state: int) -> Hashable:
    """How a result refers to a state: by its label, or else by its index."""
    return int(state) if mdp.state_labels is None else mdp.state_labels[state]


def get_action_name(mdp: MDP, action: int) -> int | str:
    """How a result refers to an action: by its name, or else by its index."""
    return action if mdp.action_names is None else mdp.action_names[action]


def describe_state(mdp: MDP, state: int, action: int | None = None) -> str:
    """How an error message refers to a state, or to a state–action pair."""
    indices, names = f"state {state}", [mdp.state_labels[state]] if mdp.state_labels else []
    if action is not None:
        indices += f", action {action}"
        names += [mdp.action_names[action]] if mdp.action_names else []
    return f"{indices} ({', '.join(map(repr, names))})" if names else indices


def check_action(mdp: MDP, name: str, action: int | str) -> int:
    """Return the index of an action that is given by index or by name."""
    if isinstance(action, str) and mdp.action_names:
        return mdp.action_names.index(check_choice(name, action, mdp.action_names))
    return check_index(name, action, mdp.n_actions)


def check_state(mdp: MDP, name: str, state: Hashable) -> int:
    """Return the index of a state that is given by index, or by a string or tuple label."""
    return check_index(name, mdp._resolve_label(name, state), mdp.n_states)
