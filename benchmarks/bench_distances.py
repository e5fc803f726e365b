"""Distances between states and between tasks, and value transfer."""

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented

import mdpkin as mk
from tests.helpers.models import make_garnet, make_library, make_mazes

from .workloads import (
    FIRST_CALL_SCRIPT,
    MAP_DIRECTORY,
    draw_state_pairs,
    load_map_pair,
    make_dense_reward_maze,
    make_policy_change,
)

PAIR_FACTORIES = {
    "obstacle mazes": lambda: make_mazes("obstacle", 2, 30),
    "wall mazes": lambda: make_mazes("wall", 2, 30),
    "random deterministic": lambda: [make_garnet(600, 4, 1, seed) for seed in range(2)],
    "slippery mazes": lambda: make_mazes("obstacle", 2, 15, 0.1),
    "garnets": lambda: [make_garnet(120, 4, 5, seed) for seed in range(2)],
}


def apply_uniform_policy(mdp):
    return mdp.under(np.full(mdp.rewards.shape, 1 / mdp.n_actions))


class StateDistances:
    params = (list(PAIR_FACTORIES), ["bisimulation", "lax", "on-policy", "mico"], [0.5, 0.9, 0.99])
    param_names = ("models", "kind", "c")

    def setup(self, models, kind, c):
        self.a, self.b = PAIR_FACTORIES[models]()
        if kind in ("on-policy", "mico"):
            self.a, self.b = map(apply_uniform_policy, (self.a, self.b))
        self.kind = "bisimulation" if kind == "on-policy" else kind
        mk.state_distances(self.a, self.b, c=0.0, kind=self.kind)

    def time_cross_distances(self, models, kind, c):
        mk.state_distances(self.a, self.b, c=c, kind=self.kind)

    def time_self_distances(self, models, kind, c):
        mk.state_distances(self.a, c=c, kind=self.kind)


class WideRows:
    params = (20, 50, 100)
    param_names = ("successors",)

    def setup(self, n_successors):
        self.pair = [make_garnet(100, 4, n_successors, seed) for seed in range(2)]
        mk.state_distances(make_garnet(4, 4, 2, 0))

    def time_state_distances(self, _):
        mk.state_distances(*self.pair)

    def peakmem_state_distances(self, _):
        mk.state_distances(*self.pair)


class LabelledChains:
    params = (10, 40)
    param_names = ("states",)

    def setup(self, size):
        self.pair = [make_garnet(size, 1, size, seed) for seed in range(2)]
        self.cost = np.random.default_rng(0).random((size, size))
        self.result = mk.state_distances(*self.pair, c=0.9, cost=self.cost)

    def time_state_distances(self, _):
        mk.state_distances(*self.pair, c=0.9, cost=self.cost)

    def time_transition_coupling(self, _):
        self.result.get_transition_coupling(0, 1)


class SelectedPairs:
    params = (["one goal", "dense"], [0.0, 0.1])
    param_names = ("rewards", "slip")

    def setup(self, rewards, slip):
        self.maze = mk.grids.obstacle_maze(112, slip=slip, rng=0)
        self.pairs = draw_state_pairs(self.maze, 100, 25)
        self.maze = make_dense_reward_maze(112, 0, slip) if rewards == "dense" else self.maze
        self.time_paired_state_distances()

    def time_paired_state_distances(self, *_):
        mk.paired_state_distances(self.maze, pairs=self.pairs, tol=1e-4)

    def peakmem_paired_state_distances(self, *_):
        self.time_paired_state_distances()


class WarmStart:
    params = ("bisimulation", "mico")
    param_names = ("kind",)

    def setup(self, kind):
        before, self.after = make_policy_change(mk.grids.wall_maze(20, slip=0.1, rng=0))
        self.d0 = mk.state_distances(before, c=0.99, kind=kind)

    def time_changed_policy(self, kind):
        mk.state_distances(self.after, c=0.99, kind=kind, d0=self.d0)


class LargeMaps:
    params = ("maze-128-128-2", "room-64-64-8")
    param_names = ("map",)
    number, repeat, warmup_time = 1, 2, 0

    def setup(self, name):
        if not MAP_DIRECTORY.is_dir():
            raise SkipNotImplemented("the directory ../shared/data does not exist")
        slip = 0.1 if name.startswith("room") else 0.0
        self.pair = load_map_pair(name, slip)
        mk.distance(*make_mazes("wall", 2, 4, slip))

    def time_state_distances(self, _):
        mk.state_distances(*self.pair)

    def peakmem_state_distances(self, _):
        mk.state_distances(*self.pair)

    def time_distance(self, _):
        mk.distance(*self.pair)


class TaskDistance:
    params = ([4, 40], ["kantorovich", "hausdorff"])
    param_names = ("size", "metric")

    def setup(self, size, metric):
        self.pair = make_mazes("wall", 2, size)
        self.time_explain(size, metric)

    def time_distance(self, _, metric):
        mk.distance(*self.pair, metric=metric)

    def time_explain(self, _, metric):
        mk.explain(*self.pair, metric=metric)


class NearestTasks:
    params = (["obstacle", "wall"], [0.0, 0.1])
    param_names = ("family", "slip")

    def setup(self, family, slip):
        self.target, *sources = make_mazes(family, 101 if slip else 1001, 10, slip)
        self.library = make_library(sources)
        self.time_nearest()

    def time_nearest(self, *_):
        self.library.nearest(self.target, 5)

    def peakmem_nearest(self, *_):
        self.time_nearest()


class PairwiseDistances:
    params = (1, None)
    param_names = ("workers",)

    def setup(self, _):
        self.tasks = make_mazes("obstacle", 400, 8)
        mk.pairwise_distances(self.tasks[:4])

    def time_pairwise_distances(self, workers):
        mk.pairwise_distances(self.tasks[:200], self.tasks[200:], workers=workers)

    def peakmem_pairwise_distances(self, workers):
        self.time_pairwise_distances(workers)


class ValueTransfer:
    params = ([0.0, 0.1], ["bisimulation", "lax"])
    param_names = ("slip", "kind")

    def setup(self, slip, kind):
        self.target, self.source = make_mazes("obstacle", 2, 12 if slip else 30, slip)
        self.q = mk.solve(self.source, gamma=0.9).q
        self.time_weight_transfer(slip, kind)

    def time_weight_transfer(self, _, kind):
        mk.transfer(self.target, (self.source, self.q), kind=kind)

    def time_state_transfer(self, _, kind):
        mk.transfer(self.target, (self.source, self.q), kind=kind, method="state")

    def time_value_bounds(self, _, kind):
        mk.value_bounds(self.target, self.source, gamma=0.9, kind=kind)


class ProcessStartup:
    params = (0.0, 0.1)
    param_names = ("slip",)

    def setup(self, slip):
        mk.distance(*make_mazes("wall", 2, 5, slip))

    def timeraw_first_distance(self, slip):
        return FIRST_CALL_SCRIPT.format(slip=slip)
