"""`paired_state_distances` against the whole matrix, and on models that have none."""

from functools import partial

import numpy as np

import mdpkin as mk
from tests.helpers.models import make_garnet

from ..report import print_table
from ..timing import measure_min_seconds, measure_peak_bytes
from ..workloads import draw_state_pairs, make_dense_reward_maze
from . import Row


def measure_rows():
    print_million_state_table()
    maze, dense_maze = mk.grids.wall_maze(100, slip=0.1, rng=0), make_dense_reward_maze(80, 0, 0.1)
    yield from compare_with_matrix("Slippery maze", maze, {"anywhere": None, "near the goal": 25})
    yield from compare_with_matrix(
        "Slippery maze with dense rewards", dense_maze, {"anywhere": None}
    )
    yield from compare_with_matrix("Garnet", make_garnet(1000, 4, 5, 0), {"anywhere": None})


def compare_with_matrix(name, mdp, regions):
    run_baseline = partial(mk.state_distances, mdp)
    matrix, seconds = run_baseline().matrix, measure_min_seconds(run_baseline, min_calls=1)
    for region, max_steps in regions.items():
        pairs = draw_state_pairs(mdp, 100, max_steps)
        run_mdpkin = partial(mk.paired_state_distances, mdp, pairs=pairs)
        np.testing.assert_allclose(run_mdpkin(), matrix[tuple(pairs.T)], rtol=0, atol=2e-8)
        workload = f"{name}, {mdp.n_states:,} states, pairs {region}"
        yield Row(
            "100 pairs against the whole matrix",
            workload,
            seconds,
            measure_min_seconds(run_mdpkin, min_calls=1),
        )


def print_million_state_table():
    maze, rows = mk.grids.obstacle_maze(1120, rng=0), []
    mk.paired_state_distances(mk.grids.obstacle_maze(100, rng=0), pairs=[(0, 1)])
    for name, mdp, max_steps in (
        ("One goal, pairs anywhere", maze, None),
        ("One goal, pairs near it", maze.replace(), 25),
        ("Dense rewards", make_dense_reward_maze(1120, 0), None),
    ):
        call = partial(mk.paired_state_distances, mdp, pairs=draw_state_pairs(mdp, 1000, max_steps))
        first_bytes, seconds = measure_peak_bytes(call), measure_min_seconds(call)
        rows.append((name, 1e3 * seconds, first_bytes / 2**20, measure_peak_bytes(call) / 2**20))
    header = "Maze", "Time (ms)", "First call (MiB)", "Later calls (MiB)"
    print_table("1,000 pairs of a deterministic maze of a million states", header, rows)
