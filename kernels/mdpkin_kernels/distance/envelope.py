"""Bounds on state distances from one number per state, which costs a vector iteration.

The *deviation* u(s) is the optimal value for the reward |r(s, a) − typical reward of a|. It is the
distance to a state with only typical rewards, so |u(s) − u'(t)| ≤ d(s, t) ≤ u(s) + u'(t).
"""

from ..compiler import is_cancelled, kernel, maximum, minimum
from ..types import Floats, Token, u64
from .packing import PackedModel

_MIN_DEVIATION = 1e-305  # smaller values become 0, because subnormal arithmetic is slow
# Deviations that agree to this fraction may belong to bisimilar states, whose entry must stay 0.
_MIN_RELATIVE_GAP = 1e-6


@kernel
def compute_deviations(
    model: PackedModel,
    typical: Floats,
    c: float,
    rtol: float,
    atol: float,
    max_sweeps: int,
    u: Floats,
    token: Token,
) -> bool:
    """Gauss–Seidel sweeps on `u`, from 0. Returns whether all steps fell within the tolerance."""
    for _ in range(max_sweeps):
        if is_cancelled(token):
            break
        is_converged = True
        for s in range(model.n_states):
            best = 0.0
            for action in range(model.n_actions):
                row, total, loop = action * model.stride + s, 0.0, 0.0
                for entry in range(model.offsets[u64(row)], model.offsets[u64(row + 1)]):
                    successor, weight = model.successor[u64(entry)], model.probability[u64(entry)]
                    total += 0.0 if successor == s else weight * u[successor]
                    loop += weight if successor == s else 0.0
                gap = abs(model.reward[u64(row)] - typical[action])
                best = maximum((gap + c * total) * (1 / (1 - c * loop)), best)
            if best > _MIN_DEVIATION:
                is_converged &= best - u[u64(s)] <= atol + rtol * best
                u[u64(s)] = best
        if is_converged:
            return True
    return False


@kernel
def fill_estimates(u: Floats, v: Floats, overlap: float, floor: float, d: Floats) -> None:
    """Set ``d[s, t]`` within its bounds, or to 0 if that is possible or below `floor`.

    An `overlap` of 0 gives the middle of the bounds, and 1 the lower bound.
    """
    for s in range(len(u)):
        for t in range(len(v)):
            estimate = maximum(u[s], v[t]) - overlap * minimum(u[s], v[t])
            is_distinct = abs(u[s] - v[t]) > _MIN_RELATIVE_GAP * (u[s] + v[t])
            d[u64(s * len(v) + t)] = estimate if is_distinct & (estimate > floor) else 0.0
