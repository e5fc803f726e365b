"""One entry of a stochastic pair of models, where each pair of actions is a transport problem.

An entry is the maximum over lines of the least term in each line (see `lines`). The pair that
last had a line's least term is its witness. A cached plan stays feasible, so the witness gives an
upper bound on its line, and only the lines whose bound could determine the entry are solved.

A solver is a component with these methods, whose costs are in units of mass:

``reset_problems(context, problem_count)``
    Forget all plans. Returns whether a cost may be reused in a later row of the same sweep.
``begin_row(context, s)``
    Prepare for the problems of state `s`.
``bound_cost(context, problem)``
    Return the cost of some plan, or inf if there is none.
``solve_cost(context, problem, cutoff)``
    Return the optimal cost. If that exceeds `cutoff`, it may return inf.
``export_plan(context, problem, targets, weights)``
    List the cached plan's indices into d and its discounted probabilities, and count them.
``get_version()``
    Return a number that grows whenever a plan changes.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler import LANE_COUNT, component, inlined, maximum
from ...types import Floats, Ints, i64, u64
from ..packing import locate_reward
from ..workspace import IterationConfig, IterationContext, compute_term


@component
class Entry(NamedTuple):
    s: int
    t: int
    number: int  # among a worker's cached entries, or 0 if it has no cache


@component
class Problem(NamedTuple):
    """The transport problem of one pair of actions at one entry."""

    row: int  # of the first packed model
    column: int  # the row of the second
    action: int  # of the first
    number: int  # among a worker's problems; 0 if its entry is not cached
    reward_index: int  # in the second


@inlined
def get_cost_scale(config: IterationConfig) -> float:
    """The factor from a cost in units of mass to its share of a term."""
    return config.c / (1 << config.mass_bits)


@inlined
def compute_problem_term(context: IterationContext, problem: Problem, cost: float) -> float:
    """The term of a problem with this `cost`, in units of mass."""
    reward = context.a.reward[u64(problem.row)]
    other_reward = context.b.reward[u64(problem.reward_index)]
    return compute_term(reward, other_reward, get_cost_scale(context.config) * cost)


@component
class EntrySolver(NamedTuple):
    lines: Any
    solver: Any
    argmax_line: Ints  # per entry
    witnesses: Ints  # per entry and line: a position in the line
    upper_bounds: Floats  # per line, a vector for the current columns; the caller fills it

    def locate_problem(
        self, context: IterationContext, entry: Entry, line: int, position: int
    ) -> Problem:
        (s, t, number), (pair, action, other) = entry, self.lines.locate_pair(line, position)
        number = number * self.lines.pair_count + pair if number else 0
        row, column = action * context.a.stride + s, other * context.b.stride + t
        return Problem(row, column, action, number, locate_reward(context.b, s, t, other))

    def locate_witness(self, context: IterationContext, entry: Entry, line: int) -> Problem:
        witness = self.lines.get_witness(self.witnesses, entry.number, line)
        return self.locate_problem(context, entry, line, witness)

    def locate_argmax(self, context: IterationContext, entry: Entry) -> Problem:
        """The problem that last determined the entry."""
        return self.locate_witness(context, entry, i64(self.argmax_line[u64(entry.number)]))

    def bound_term(self, context: IterationContext, problem: Problem) -> float:
        cost = self.solver.bound_cost(context, problem)
        return compute_problem_term(context, problem, cost) if cost < np.inf else cost  # c may be 0

    def solve_line(self, context: IterationContext, entry: Entry, line: int, floor: float) -> float:
        """The least term of a line, or any of its terms that is at most `floor`."""
        lines, min_term = self.lines, np.inf
        position = lines.get_witness(self.witnesses, entry.number, line)
        size = lines.get_line_size(line)
        for step in range(size):
            problem = self.locate_problem(context, entry, line, position)
            margin = min_term - compute_problem_term(context, problem, 0.0)
            if step == 0 or margin > 0:
                cutoff = margin / get_cost_scale(context.config) if step else np.inf
                term = compute_problem_term(
                    context, problem, self.solver.solve_cost(context, problem, cutoff)
                )
                if term < min_term:
                    min_term = term
                    lines.set_witness(self.witnesses, entry.number, line, position)
            if min_term <= floor:
                break
            position = position + 1 if position + 1 < size else 0
        return min_term

    def guess_argmax(self, entry: Entry) -> None:
        """Start from the line with the highest of the `upper_bounds`."""
        argmax, max_bound = 0, 0.0
        for line in range(self.lines.line_count):
            bound = self.upper_bounds[u64(LANE_COUNT * line + entry.t % LANE_COUNT)]
            argmax, max_bound = line if bound > max_bound else argmax, maximum(bound, max_bound)
        self.argmax_line[u64(entry.number)] = argmax

    def solve_entry(
        self, context: IterationContext, entry: Entry, floor: float, is_exact: bool
    ) -> float:
        """The entry, or 0 if it is at most `floor`. Unless `is_exact`, it keeps its line."""
        value = 0.0
        line = i64(self.argmax_line[u64(entry.number)])
        line_count = self.lines.line_count
        for step in range(line_count if is_exact else 1):
            bound = (
                self.upper_bounds[u64(LANE_COUNT * line + entry.t % LANE_COUNT)]
                if is_exact
                else np.inf
            )
            if step and bound > floor:
                bound = self.bound_term(context, self.locate_witness(context, entry, line))
            if bound > floor:
                term = self.solve_line(context, entry, line, floor)
                if term > floor:
                    value, floor, self.argmax_line[u64(entry.number)] = term, term, line
            line = line + 1 if line + 1 < line_count else 0
        return value
