"""The coupling of two transition distributions that a solution's distances imply."""

from typing import Any, NamedTuple

import numpy as np

from mdpkin_kernels.types import Floats, Ints

from ..model import MDP, describe_state, import_scipy_sparse
from ._coupling import build_transport_problem
from ._packing import Layout
from ._solution import DistanceSolution
from ._transport import Costs, solve_problem


class _Row(NamedTuple):
    """A transition distribution of a packed model: pooled, and with one sink."""

    action: int  # of the model
    reward: float
    successor: Ints  # packed
    probability: Floats


def couple_transitions(
    solution: DistanceSolution, state: int, other_state: int, action: int, other_action: int | None
) -> Any:
    """Return a `csr_array`. By default, `other_action` is the one that the distance matches."""
    a, b, config, (first, second, *_) = solution.a, solution.b, solution.config, solution.result
    row = _get_row(a, first, state, action)
    if other_action is not None:
        candidates = [other_action]
    elif config.kind == "lax":
        is_known = ~np.isnan(
            second.packed.reward[second.packed_index[other_state] :: second.packed.stride]
        )
        candidates = np.flatnonzero(second.available[other_state] & is_known).tolist() or [0]
    else:
        candidates = [second.actions[first.actions.index(action)]]

    def evaluate_row(other: _Row) -> tuple[float, _Row, Floats]:
        cost = solution.gather_packed_entries(row.successor, other.successor)
        plan = _find_plan(row.probability, other.probability, cost, config.kind == "mico")
        return abs(row.reward - other.reward) + config.c * np.vdot(plan, cost), other, plan

    rows = (_get_row(b, second, other_state, candidate) for candidate in candidates)
    _, other, plan = min(map(evaluate_row, rows), key=lambda result: result[0])
    nodes, states, shares = _list_next_states(a, first, state, row)
    other_nodes, other_states, other_shares = _list_next_states(b, second, other_state, other)
    plan = plan[np.ix_(nodes, other_nodes)] * np.outer(shares, other_shares)
    i, j = plan.nonzero()
    return import_scipy_sparse().csr_array(
        (plan[i, j], (states[i], other_states[j])), solution.matrix.shape
    )


def _get_row(mdp: MDP, layout: Layout, state: int, action: int) -> _Row:
    model = layout.packed
    index = layout.actions.index(action) if action in layout.actions else None
    if index is None or not layout.available[state, index]:
        raise ValueError(
            f"{describe_state(mdp, state, action)} is unavailable, so it has no next state"
        )
    row = index * model.stride + layout.packed_index[state]
    if np.isnan(model.reward[row]):
        raise ValueError(
            f"{describe_state(mdp, state, action)} has no sample, so its next state is unknown"
        )
    entries = slice(*model.offsets[row : row + 2])
    return _Row(action, model.reward[row], model.successor[entries], model.probability[entries])


def _find_plan(p: Floats, q: Floats, cost: Floats, is_independent: bool) -> Floats:
    if is_independent or min(cost.shape) == 1:
        return np.outer(p, q)
    problem = build_transport_problem(np.arange(len(p)), np.arange(len(q)), (p, q))
    i, j, flow = solve_problem(Costs(cost, 1), problem).list_arcs()
    plan = np.zeros(cost.shape)
    plan[problem.rows[i], problem.columns[j]] = flow / problem.supply.sum()
    return plan


def _list_next_states(mdp: MDP, layout: Layout, state: int, row: _Row) -> tuple[Ints, Ints, Floats]:
    """Each successor's position in `row`, with a state of the model and its share of the mass.

    The sink is shared among the states in which the action terminates. Without any, as in a
    terminal state, it maps to `state`.
    """
    final = [(x.next_state, x.probability) for x in mdp.outcomes(state, row.action) if x.terminated]
    total = sum(probability for _, probability in final)
    sink = [(next_state, probability / total) for next_state, probability in final] or [
        (state, 1.0)
    ]
    entries = [
        (node, *target)
        for node, next_state in enumerate(layout.model_state[row.successor].tolist())
        for target in (sink if next_state < 0 else [(next_state, 1.0)])
    ]
    nodes, states, shares = map(np.array, zip(*entries, strict=True))
    return nodes, states, shares
