"""State distances of Markov chains against pyotc, which minimises the average cost of a coupling.

Each step resets with probability 1 − c, through an added state, to state 0. A high cost makes both
chains reset together, so a cycle costs d(0, 0) and takes 1 + 1 / (1 − c) steps on average. pyotc
returns that one distance, whereas mdpkin returns the whole matrix.
"""

import io
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pyotc

import mdpkin as mk
from tests.helpers.models import make_garnet, make_loss_queue

from .comparison import compare_with_fastest

C = 0.9
_PYOTC_ATOL = 1e-4 / (1 - C)  # it stops once a step improves no state by more than 1e-4


def measure_rows():
    for size in (10, 20, 30):  # from 50 states on, pyotc exceeds the timeout
        pair = [make_garnet(size, 1, size, seed) for seed in range(2)]
        yield compare_distance(
            "Dense chains, random cost", *pair, np.random.default_rng(0).random((size, size))
        )
    pairs = {
        "Garnet chains, 5 successors": [make_garnet(25, 1, 5, seed) for seed in range(2)],
        "Loss queues": [make_loss_queue(20, arrival, (0.3,)) for arrival in (0.4, 0.5)],
    }
    for name, (a, b) in pairs.items():
        yield compare_distance(name, a, b, np.abs(a.rewards - b.rewards.T))


def add_reset_state(chain):
    P = np.pad(C * chain.transition_matrix().toarray(), (0, 1))
    P[:-1, -1], P[-1, 0] = 1 - C, 1.0
    return P


def compare_distance(name, a, b, state_cost):
    cost = np.pad(state_cost, (0, 1), constant_values=2 * state_cost.max() / (1 - C))
    cost[-1, -1], chains = 0.0, (add_reset_state(a), add_reset_state(b))

    def run_pyotc(backend):
        with redirect_stdout(io.StringIO()):
            return pyotc.exact_otc(*chains, cost, stat_dist=None, backend=backend)[0] or np.nan

    def prepare(backend):
        return partial(run_pyotc, backend), lambda mean_cost: mean_cost * (1 + 1 / (1 - C))

    methods = {backend: partial(prepare, backend) for backend in ("dense", "sparse")}
    run_mdpkin = partial(mk.state_distances, a, b, c=C, cost=state_cost)
    job = "state_distances of chains, against pyotc's fastest exact method"
    expected = run_mdpkin().matrix[0, 0]
    return compare_with_fastest(job, name, a, run_mdpkin, methods, expected, _PYOTC_ATOL)
