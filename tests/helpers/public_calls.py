"""A call of each public computation, for the tests of threads and processes."""

import numpy as np

import mdpkin as mk


def make_maze_pair(size=7, slip=0.1):
    return [mk.grids.wall_maze(size, slip=slip, rng=seed) for seed in (0, 1)]


def compute_results(a, b):
    """One result of each type, from calls that use two threads where they can."""
    library = mk.TaskLibrary(gamma=0.9)
    library.add(b)
    learning = {"gamma": 0.9, "episodes": 20, "runs": 2, "rng": 0, "workers": 2}
    solution = mk.solve(a, gamma=0.9)
    return [
        solution,
        library,
        library.nearest(a, workers=2),
        library.transfer(a, workers=2),
        mk.state_distances(a, b, workers=2),
        mk.pairwise_distances([a, b, a], workers=2),
        mk.aggregate(a),
        mk.q_learning(a, **learning),
        mk.reuse_policy(a, solution.policy, **learning),
        mk.learn_model_based(a, prior=library, max_steps=20, **learning),
    ]


def serialize_results(results):
    """A value that is equal only if the `compute_results` have the same bits."""
    solution, library, matches, q, distances, table, aggregation, learned, reused, inferred = (
        results
    )
    arrays = [solution.q, library["task-0"].q, q, distances.matrix, table, aggregation.labels]
    arrays += [aggregation.mdp.rewards, learned.q, reused.q, reused.rates]
    arrays += [inferred.q, inferred.posterior, inferred.returns, inferred.models[0].visits]
    return [array.tobytes() for array in arrays], matches, distances.kantorovich


def make_long_calls(size):
    """Calls by name, on mazes of `size` × `size` cells. Each accepts `progress=`."""
    deterministic = make_maze_pair(size, slip=0)
    slippery, other = make_maze_pair(size)
    large = mk.grids.wall_maze(size * size // 4, rng=0)
    uniform = np.full((slippery.n_states, 4), 0.25)
    chain = slippery.under(uniform)
    small = [mk.grids.wall_maze(size // 2, rng=s) for s in range(size)]
    library = mk.TaskLibrary(gamma=0.9)
    for maze in small:
        library.add(maze)
    learning = {"gamma": 0.9, "episodes": size**3, "epsilon": 1.0, "max_steps": size**4, "runs": 2}
    rng = np.random.default_rng(0)
    tiny, huge = (mk.MDP.from_successors([[0]] * n, rng.random(n)) for n in (3, size**3))
    logs = [mk.MDP.from_rollouts("FrozenLake-v1", 200, rng=seed) for seed in range(size)]
    return {
        "deterministic": lambda **kw: mk.state_distances(*deterministic, c=0.99, **kw),
        "stochastic": lambda **kw: mk.state_distances(slippery, other, c=0.99, **kw),
        "lax": lambda **kw: mk.state_distances(slippery, other, c=0.99, kind="lax", **kw),
        "mico": lambda **kw: mk.state_distances(chain, c=0.99, kind="mico", **kw),
        "paired": lambda **kw: mk.paired_state_distances(
            slippery, other, pairs=[(0, 1), (2, 3)], c=0.99, **kw
        ),
        "distance": lambda **kw: mk.distance(slippery, other, **kw),
        "tiny_against_huge": lambda **kw: mk.distance(tiny, huge, **kw),
        "pairwise": lambda **kw: mk.pairwise_distances(small, c=0.9, **kw),
        "nearest": lambda **kw: library.nearest(other, 2, c=0.9, **kw),
        "transfer": lambda **kw: mk.transfer(slippery, [(other, other.rewards)], **kw),
        "aggregate": lambda **kw: mk.aggregate(large, **kw),
        "solve": lambda **kw: mk.solve(large, gamma=0.9999, **kw),
        "evaluate": lambda **kw: mk.evaluate(
            large, np.full(large.rewards.shape, 0.25), gamma=0.99, **kw
        ),
        "q_learning": lambda **kw: mk.q_learning(slippery, **learning, **kw),
        "reuse_policy": lambda **kw: mk.reuse_policy(slippery, uniform, **learning, **kw),
        "learn_model_based": lambda **kw: mk.learn_model_based(
            slippery, gamma=0.9, steps=size**4 * 4, prior=library, runs=2, **kw
        ),
        "learn": lambda **kw: library.learn(small[0], episodes=size**3, max_steps=size**4, **kw),
        "estimated": lambda **kw: mk.pairwise_distances(logs, c=0.9, **kw),
        "compare_estimates": lambda **kw: mk.compare_estimates(
            *logs[:2], n_resamples=size**3, **kw
        ),
        "bootstrap_value": lambda **kw: mk.bootstrap_value(
            logs[0], [0] * 16, gamma=0.9, n_resamples=size**3, **kw
        ),
        "from_rollouts": lambda **kw: mk.MDP.from_rollouts("FrozenLake-v1", size**3, **kw),
    }
