"""The workloads that the benchmarks share."""

from pathlib import Path

import numpy as np

import mdpkin as mk
from tests.helpers.models import make_garnet, make_mazes

MAP_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"  # MovingAI maps; not distributed
FIRST_CALL_SCRIPT = """
import mdpkin as mk
mk.distance(*(mk.grids.wall_maze(5, slip={slip}, rng=seed) for seed in range(2)))
"""


def load_map_pair(name, slip=0.0):
    """Two models of one map: with the goal in the last cell, and in the first."""
    return [mk.grids.read(MAP_DIRECTORY / f"{name}.map", goal=goal, slip=slip) for goal in (-1, 0)]


def make_dense_reward_maze(size, seed, slip=0.0):
    """A random reward for each move, which gives many local optima."""
    maze = mk.grids.obstacle_maze(size, slip=slip, rng=seed)
    rewards = np.random.default_rng(seed).random(maze.rewards.shape)
    rewards[maze.terminal] = 0.0
    return mk.MDP(maze.transition_matrix(), rewards, terminal=maze.terminal)


def draw_state_pairs(mdp, count, max_steps=None):
    """Uniform pairs of states, or of a maze's cells within `max_steps` of its goal."""
    states = np.arange(mdp.n_states)
    if max_steps is not None:
        offsets = mdp.grid.cells - mdp.grid.cells[mdp.terminal][0]
        states = states[np.abs(offsets).sum(axis=1) <= max_steps]
    return np.random.default_rng(0).choice(states, (count, 2))


def make_policy_change(mdp, fraction=0.05, epsilon=0.1):
    """The chains of an ε-greedy policy before and after that fraction of its actions changes."""
    rng, actions = np.random.default_rng(0), mk.solve(mdp, gamma=0.99).policy
    states = rng.choice(mdp.n_states, round(fraction * mdp.n_states), False)
    changed = actions.copy()
    changed[states] = (
        actions[states] + rng.integers(1, mdp.n_actions, len(states))
    ) % mdp.n_actions
    table = (1 - epsilon) * np.eye(mdp.n_actions) + epsilon / mdp.n_actions
    return mdp.under(table[actions]), mdp.under(table[changed])


def make_deterministic_pairs():
    pairs = {
        "Obstacle mazes, 23×23": make_mazes("obstacle", 2, 23),
        "Obstacle mazes, 40×40": make_mazes("obstacle", 2, 40),
        "Wall mazes, 20×20": make_mazes("wall", 2, 20),
        "Wall mazes, 35×35": make_mazes("wall", 2, 35),
        "Random, 400 states": [make_garnet(400, 4, 1, seed) for seed in range(2)],
        "Random, 1,000 states": [make_garnet(1000, 4, 1, seed) for seed in range(2)],
        "Mazes with dense rewards, 23×23": [make_dense_reward_maze(23, seed) for seed in range(2)],
    }
    names = ("maze-32-32-2", "room-32-32-4") if MAP_DIRECTORY.is_dir() else ()
    return pairs | {name: load_map_pair(name) for name in names}


def make_stochastic_pairs():
    return {
        "Slippery obstacle mazes, 12×12": make_mazes("obstacle", 2, 12, 0.1),
        "Slippery obstacle mazes, 19×19": make_mazes("obstacle", 2, 19, 0.1),
        "Slippery wall mazes, 10×10": make_mazes("wall", 2, 10, 0.1),
        "Slippery wall mazes, 17×17": make_mazes("wall", 2, 17, 0.1),
        "Garnets 120 × 4 × 5": [make_garnet(120, 4, 5, seed) for seed in range(2)],
    }
