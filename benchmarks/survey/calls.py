"""The calls. Each entry maps the `Inputs` to a call with no arguments, which is then timed."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import mdpkin as mk

from .families import GAMMA, Inputs

_STEPS_PER_PAIR = 5  # of states and actions: the learners' steps grow with the model


def _get_learning_options(x):
    return {"steps": _STEPS_PER_PAIR * x.target.rewards.size, "max_steps": 200, "rng": 0}


def _define_learning(learn, *arguments, **options):
    return lambda x: partial(
        learn,
        x.target,
        *(getattr(x, name) for name in arguments),
        **{key: getattr(x, name) for key, name in options.items()},
        **_get_learning_options(x),
        gamma=GAMMA,
    )


def _define_enumeration(x):
    def list_outcomes(state, action):
        return x.target.outcomes(state, action) or None

    return partial(mk.MDP.from_function, x.target.n_states - 2, list_outcomes, x.target.n_actions)


def _define_table_loading(x):
    states, actions = map(range, x.target.rewards.shape)
    table = [[x.target.outcomes(s, a) or [(1.0, s, 0.0, True)] for a in actions] for s in states]
    return partial(mk.MDP.from_gymnasium, table)


def _define_mico(x):
    chains = (mdp.under(np.zeros(mdp.n_states, int)) for mdp in (x.target, x.source))
    return partial(mk.state_distances, *chains, c=0.9, kind="mico")


def _save_and_load(library):
    with tempfile.TemporaryDirectory() as directory:
        library.save(path := Path(directory) / "library.npz")
        return list(mk.TaskLibrary.load(path).values())


LINEAR_CALLS = {  # their input and output grow as the model does
    "MDP": lambda x: partial(
        mk.MDP, x.target.transition_matrix(), x.target.rewards, terminal=x.target.terminal
    ),
    "from_transitions": lambda x: partial(mk.MDP.from_transitions, *x.target.to_transitions()),
    "from_gymnasium": _define_table_loading,
    "from_function": _define_enumeration,
    "from_samples": lambda x: partial(mk.MDP.from_samples, *x.samples, n_states=x.target.n_states),
    "extend": lambda x: partial(x.estimates[0].extend, *x.samples),
    "renumber": lambda x: partial(x.target.renumber, np.arange(x.target.n_states)[::-1]),
    "under": lambda x: partial(x.target.under, x.policy),
    "solve": lambda x: partial(mk.solve, x.target, gamma=0.99),
    "solve-horizon": lambda x: partial(mk.solve, x.target, gamma=1, horizon=50),
    "evaluate": lambda x: partial(mk.evaluate, x.target, x.policy, gamma=0.99),
    "aggregate": lambda x: partial(mk.aggregate, x.exact),
    "map_policy": lambda x: partial(mk.map_policy, x.policy, x.target, x.target),
    "compare_estimates": lambda x: partial(
        mk.compare_estimates, *x.estimates, n_resamples=99, rng=0
    ),
    "bootstrap_value": lambda x: partial(
        mk.bootstrap_value, x.estimates[0], x.policy, gamma=GAMMA, n_resamples=99, rng=0
    ),
    "q_learning": _define_learning(mk.q_learning),
    "reuse_policy": _define_learning(mk.reuse_policy, "policy"),
    "learn_model_based": _define_learning(mk.learn_model_based),
    "library.add": lambda x: lambda: mk.TaskLibrary(gamma=GAMMA).add(x.target),
    "library.save": lambda x: partial(_save_and_load, x.library),
}
QUADRATIC_CALLS = {  # they compute a matrix of state distances
    "state_distances": lambda x: partial(mk.state_distances, x.target, x.source, c=0.9),
    "state_distances-self": lambda x: partial(mk.state_distances, x.target),
    "state_distances-lax": lambda x: partial(mk.state_distances, x.target, x.source, kind="lax"),
    "state_distances-mico": _define_mico,
    "state_distances-cost": lambda x: partial(
        mk.state_distances, x.target, cost=1 - np.eye(x.target.n_states)
    ),
    "paired_state_distances": lambda x: partial(
        mk.paired_state_distances, x.target, x.source, pairs=[(s, -2 * s) for s in range(10)]
    ),
    "coupling": lambda x: lambda: mk.state_distances(x.target, x.source).coupling,
    "distance": lambda x: partial(mk.distance, x.target, x.source),
    "distance-estimates": lambda x: partial(mk.distance, *x.estimates),
    "pairwise_distances": lambda x: partial(mk.pairwise_distances, [x.target], x.library),
    "explain": lambda x: partial(mk.explain, x.target, x.source),
    "aggregate-radius": lambda x: partial(mk.aggregate, x.exact, radius=0.01),
    "transfer": lambda x: partial(mk.transfer, x.target, (x.source, x.solution.q)),
    "transfer-estimates": lambda x: partial(
        mk.transfer, x.estimates[0], (x.source, x.solution.q), method="state"
    ),
    "value_bounds": lambda x: partial(mk.value_bounds, x.exact, x.source, gamma=0.8),
    "library.nearest": lambda x: partial(x.library.nearest, x.target),
    "library.transfer": lambda x: partial(x.library.transfer, x.target),
    "library.learn": lambda x: partial(x.library.learn, x.target, **_get_learning_options(x)),
    "learn_model_based-prior": _define_learning(mk.learn_model_based, prior="library"),
}
CALLS = LINEAR_CALLS | QUADRATIC_CALLS
SCALES = 1, 10


def get_size(name, scale):
    return scale * (1_200 if name in LINEAR_CALLS else 54)


def get_expected_growth(name, family):
    """The factor by which the problem grows with a tenfold size."""
    is_quadratic = name.endswith("lax") if family == "actions" else name in QUADRATIC_CALLS
    return 100 if is_quadratic else 10


def make_call(name, family, scale, get_inputs=Inputs):
    return CALLS[name](get_inputs(family, get_size(name, scale)))
