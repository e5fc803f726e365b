"""Direct implementations of the definitions of the distances, with POT as the transport solver."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import ot

from mdpkin.model import get_dynamics


def make_absorbing(arrays):
    """Return P and R in which each terminal state is absorbing, with reward 0."""
    P, R = arrays.P.copy(), arrays.R.copy()
    P[arrays.terminal] = np.eye(len(P))[arrays.terminal, None]
    R[arrays.terminal] = 0.0
    return P, R


def compute_reward_range(*models):
    rewards = np.concatenate([model.R.ravel() for model in models])
    return np.ptp(rewards[np.isfinite(rewards)])


def compute_transport_cost(p, q, d):
    rows, columns = np.flatnonzero(p), np.flatnonzero(q)
    cost = d[np.ix_(rows, columns)]
    if min(cost.shape) == 1:
        return p[rows] @ cost @ q[columns]
    return ot.emd2(p[rows], q[columns], cost)


def apply_sweep(d, a, b, c, kind="bisimulation", cost=None):
    (P, R), (Q, S) = make_absorbing(a), make_absorbing(b)

    def compute_term(s, x, t, y):
        p, q = P[s, x], Q[t, y]
        successor_cost = p @ d @ q if kind == "mico" else compute_transport_cost(p, q, d)
        if cost is None:
            return abs(R[s, x] - S[t, y]) + c * successor_cost
        return (cost[s, t, x] if cost.ndim == 3 else cost[s, t]) + c * successor_cost

    def compute_entry(s, t):
        actions, other_actions = np.flatnonzero(R[s] > -np.inf), np.flatnonzero(S[t] > -np.inf)
        if kind == "lax":
            return compute_hausdorff(
                np.array([[compute_term(s, x, t, y) for y in other_actions] for x in actions])
            )
        return max(compute_term(s, x, t, x) for x in actions)

    return np.array([[compute_entry(s, t) for t in range(len(Q))] for s in range(len(P))])


def compute_state_distances(a, b, c, kind="bisimulation", tolerance=1e-11, cost=None):
    d = np.zeros((len(a.P), len(b.P)))
    while True:
        d, previous = apply_sweep(d, a, b, c, kind, cost), d
        if np.abs(d - previous).max() * c <= tolerance * (1 - c):
            return d


def compute_hausdorff(d):
    return max(d.min(axis=0).max(), d.min(axis=1).max())


def compute_kantorovich(d, weights=(None, None)):
    p, q = (np.ones(n) if w is None else w for w, n in zip(weights, d.shape, strict=True))
    return compute_transport_cost(p / p.sum(), q / q.sum(), d)


def compute_deterministic_distances(a, b, c, sweep_count):
    """Synchronous sweeps for two deterministic models. Enough sweeps resolve every entry."""
    (first, R), (second, S) = (
        (dynamics.successor.reshape(dynamics.reward.shape), dynamics.reward)
        for dynamics in map(get_dynamics, (a, b))
    )
    d = np.zeros((len(R), len(S)))
    for _ in range(sweep_count):
        d = (np.abs(R[:, None] - S[None]) + c * d[first[:, None], second[None]]).max(axis=2)
    return d[: a.n_states, : b.n_states]


def compute_exact_transport_cost(p, q, d):
    """The transport cost in rational arithmetic, by successive shortest paths.

    The largest entry of `p` absorbs the difference between the totals.
    """
    supply, demand = ([Fraction(mass) for mass in masses] for masses in (p, q))
    supply[np.argmax(p)] += sum(demand) - sum(supply)
    m, total = len(p), Fraction(0)
    cost = {(i, m + j): Fraction(d[i, j]) for i, j in np.ndindex(d.shape)}
    cost |= {(j, i): -value for (i, j), value in cost.items()}
    capacity = {arc: Fraction(2 if arc[0] < m else 0) for arc in cost}
    while any(demand):
        paths = {i: (0, [i]) for i in range(m) if supply[i]}
        for _ in range(m + len(q)):  # Bellman-Ford
            for (u, v), value in cost.items():
                if (
                    capacity[u, v]
                    and u in paths
                    and (v not in paths or paths[u][0] + value < paths[v][0])
                ):
                    paths[v] = paths[u][0] + value, [*paths[u][1], v]
        length, path = min(paths[m + j] for j in range(len(q)) if demand[j])
        amount = min(
            supply[path[0]], demand[path[-1] - m], *(capacity[arc] for arc in pairwise(path))
        )
        for u, v in pairwise(path):
            capacity[u, v], capacity[v, u] = capacity[u, v] - amount, capacity[v, u] + amount
        supply[path[0]] -= amount
        demand[path[-1] - m] -= amount
        total += amount * length
    return float(total)
