"""The pairs of actions as lines. An entry is the maximum over lines of each line's least term."""

from typing import NamedTuple

from ..compiler import (
    LANE_COUNT,
    absolute_difference,
    broadcast,
    component,
    load,
    maximum,
    minimum,
    store,
)
from ..types import Ints, i64, u64
from .packing import locate_reward
from .workspace import IterationContext


@component
class MatchedLines(NamedTuple):
    """`MatchedActions`: each line is one pair."""

    pair_count: int
    line_count: int

    def get_line_size(self, line: int) -> int:
        return 1

    def locate_pair(self, line: int, position: int) -> tuple[int, int, int]:
        """The index of a pair, and its action in each model."""
        return line, line, line

    def get_witness(self, witnesses: Ints, entry: int, line: int) -> int:
        return i64(0)

    def set_witness(self, witnesses: Ints, entry: int, line: int, position: int) -> None:
        pass

    def write_gaps(self, context: IterationContext, s: int) -> None:
        """Raise row `s` to its reward gaps, so that the first plans are not made for zero costs."""
        a, b, d, copy = context.a, context.b, context.d, context.shared.partner_row[s]
        for t in range(0, b.stride, LANE_COUNT):
            entries = load(d, s * b.stride + t)
            for action in range(a.n_actions):
                reward = broadcast(a.reward[u64(action * a.stride + s)])
                rewards = load(b.reward, locate_reward(b, s, t, action))
                entries = maximum(absolute_difference(reward, rewards), entries)
            store(d, s * b.stride + t, entries)
            store(d, maximum(s, copy) * b.stride + t, entries)


@component
class HausdorffLines(NamedTuple):
    """`AllActionPairs`: the lines are the rows, then the columns, of the matrix of pairs."""

    pair_count: int
    line_count: int
    row_count: int  # the actions of the first model
    column_count: int

    def get_line_size(self, line: int) -> int:
        return self.column_count if line < self.row_count else self.row_count

    def locate_pair(self, line: int, position: int) -> tuple[int, int, int]:
        """Positions count from the diagonal, where the best match is most often."""
        is_row, size = line < self.row_count, self.get_line_size(line)
        own = line if is_row else line - self.row_count
        partner = minimum(own, size - 1) + position
        partner = partner if partner < size else partner - size
        action, other = own if is_row else partner, partner if is_row else own
        return action * self.column_count + other, action, other

    def get_witness(self, witnesses: Ints, entry: int, line: int) -> int:
        return i64(witnesses[u64(entry * self.line_count + line)])

    def set_witness(self, witnesses: Ints, entry: int, line: int, position: int) -> None:
        witnesses[u64(entry * self.line_count + line)] = position

    def write_gaps(self, context: IterationContext, s: int) -> None:
        pass
