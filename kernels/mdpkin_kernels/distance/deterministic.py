"""The row update for two deterministic models, where each transport cost is one entry of d."""

from typing import Any, NamedTuple

from ..compiler import (
    LANE_COUNT,
    broadcast,
    compare_greater,
    component,
    load,
    maximum,
    minimum,
    multiply,
    prefetch_write,
    store,
    subtract,
)
from ..types import Ints, u64
from .workspace import (
    NEGLIGIBLE_FRACTION,
    IterationContext,
    RowChange,
    get_first_column,
    get_segment_width,
    get_vector_tolerance,
)


@component
class DeterministicUpdater(NamedTuple):
    """Updates `LANE_COUNT` entries at a time. Entries only increase, so each is a lower bound."""

    actions: Any

    def reset_rows(self, context: IterationContext) -> int:
        return 0

    def update_row(
        self, context: IterationContext, dependents: Ints, s: int, stale: int, is_exact: bool
    ) -> RowChange:
        a, b, config, d, _, _, _ = context
        # With a self-loop the row reads itself. Repeating a changed vector at once then propagates
        # values along the row, which saves most of the sweeps on a grid.
        max_repeats = 0
        for action in range(a.n_actions):
            if a.successor[u64(action * a.stride + s)] == s:
                max_repeats = LANE_COUNT

        changed, is_unconverged, repeats = 0, False, 0
        t, width = get_first_column(config, s), get_segment_width(b.n_states)
        segment, next_row = t // width, minimum(s + 1, a.n_states - 1)
        while t < b.stride and stale >> segment:
            end = minimum((segment + 1) * width, b.stride)
            while t < end and stale >> segment & 1:
                new = self.actions.compute_vector(a, b, d, config.c, s, t)
                prefetch_write(d, next_row * b.stride + t)
                old = load(d, s * b.stride + t)
                step = subtract(new, old)
                tolerance = get_vector_tolerance(config, new)
                if compare_greater(step, multiply(broadcast(NEGLIGIBLE_FRACTION), tolerance)):
                    store(d, s * b.stride + t, maximum(new, old))
                    changed |= 1 << segment
                    threshold = multiply(broadcast(1 - NEGLIGIBLE_FRACTION), tolerance)
                    is_unconverged |= compare_greater(step, threshold) != 0
                    if repeats < max_repeats:
                        stale, repeats = stale | dependents[u64(segment)], repeats + 1
                        continue
                t, repeats = t + LANE_COUNT, 0
            t, segment = end, segment + 1
        return RowChange(changed, 0.0, 1.0 if is_unconverged else 0.0)
