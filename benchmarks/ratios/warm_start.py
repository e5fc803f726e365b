"""`d0=` against a cold start, after a change of policy or of `c`."""

from functools import partial

import mdpkin as mk
from tests.helpers.models import make_garnet

from ..timing import measure_min_seconds
from ..workloads import make_policy_change
from . import Row


def measure_rows():
    models = {
        "Slippery wall maze, 625 states": mk.grids.wall_maze(25, slip=0.1, rng=0),
        "Slippery obstacle maze, 720 states": mk.grids.obstacle_maze(30, slip=0.1, rng=0),
        "Garnet 300 × 4 × 5": make_garnet(300, 4, 5, 0),
    }
    for kind in ("bisimulation", "mico"):
        for name, mdp in models.items():
            before, after = make_policy_change(mdp)
            d0 = mk.state_distances(before, c=0.99, kind=kind)
            yield compare_starts(
                f"5% of the actions change, {kind}", name, after, d0, c=0.99, kind=kind
            )
    for name, mdp in models.items():
        yield compare_starts(
            "c changes from 0.89 to 0.9", name, mdp, mk.state_distances(mdp, c=0.89), c=0.9
        )


def compare_starts(job, name, mdp, d0, **options):
    run_cold = partial(mk.state_distances, mdp, **options)
    return Row(
        job,
        name,
        measure_min_seconds(run_cold, 1),
        measure_min_seconds(partial(run_cold, d0=d0), 1),
    )
