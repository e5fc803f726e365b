"""Turns any starting matrix of two deterministic models into a lower bound.

`DeterministicUpdater` only raises entries. From above, an entry on a cycle would also need hundreds
of sweeps to converge. So an entry that its update would lower is set to 0, which may lower
others in turn. What remains exceeds the distances by no more than the error bound.
"""

from typing import Any, NamedTuple

from ..compiler import LANE_COUNT, compare_greater, component, load, subtract
from ..types import Ints, u64
from .workspace import (
    IterationContext,
    RowChange,
    get_first_column,
    get_segment_width,
    get_vector_tolerance,
)


@component
class OverestimateFilter(NamedTuple):
    """An updater whose iteration ends when no entry exceeds its update by the tolerance."""

    actions: Any

    def reset_rows(self, context: IterationContext) -> int:
        return 0

    def update_row(
        self, context: IterationContext, dependents: Ints, s: int, stale: int, is_exact: bool
    ) -> RowChange:
        a, b, config, d, _, _, _ = context
        changed, width = 0, get_segment_width(b.n_states)
        for t in range(get_first_column(config, s), b.stride, LANE_COUNT):
            if not stale >> (t // width) & 1:
                continue
            new = self.actions.compute_vector(a, b, d, config.c, s, t)
            tolerance = get_vector_tolerance(config, new)
            lanes = compare_greater(subtract(load(d, s * b.stride + t), new), tolerance)
            for lane in range(LANE_COUNT if lanes else 0):
                d[u64(s * b.stride + t + lane)] *= 1 - (lanes >> lane & 1)
            if lanes:
                changed, stale = changed | 1 << (t // width), stale | dependents[u64(t // width)]
        return RowChange(changed, 0.0, 1.0 if changed else 0.0)
