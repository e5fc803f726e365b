"""What is known about every pair before any is explored."""

from typing import Any

import numpy as np

from mdpkin_kernels import distance as kernels
from mdpkin_kernels.types import Floats

from ...model import MDP, cache_per_model
from .._config import DistanceConfig
from .._envelope import compute_deviations, find_typical_rewards, has_unsampled_rows, sample_rewards
from .._packing import Layout

# With more atypical rewards, the deviations are slow to compute, and exclude few pairs.
_MAX_ATYPICAL_FRACTION = 0.1
_MAX_SWEEPS_PER_HORIZON = 2000  # enough for any tolerance that a float can hold


def build_prior_bounds(
    models: tuple[MDP, MDP],
    layouts: tuple[Layout, Layout],
    config: DistanceConfig,
    max_distance: float,
    deviation_error: float,
) -> kernels.PriorBounds:
    first, second = layouts
    has_zero_diagonal = first is second and config.cost is None and config.kind != "mico"
    prior = kernels.PriorBounds(
        np.empty(0), np.empty(0), deviation_error, max_distance, has_zero_diagonal
    )
    typical = find_typical_rewards(first.packed, config.kind)
    if config.cost is not None or not all(_is_sparse(layout.packed, typical) for layout in layouts):
        return prior
    is_exact = all(mdp.visits is None for mdp in models)  # so that `layouts` are not pooled

    def get_deviations(mdp: MDP, layout: Layout) -> Floats | None:
        cache = _get_deviation_cache(mdp) if is_exact else {}
        key = layout.actions, typical.tobytes(), config.c, deviation_error
        if (deviations := cache.get(key)) is None:
            max_sweeps = int(_MAX_SWEEPS_PER_HORIZON / (1 - config.c))
            atol = deviation_error * (1 - config.c)
            deviations, is_converged = compute_deviations(
                layout.packed, typical, config.c, max_sweeps, atol
            )
            if not is_converged:
                return None
            cache.clear()  # a sweep over `c` would otherwise keep an array for each value
            cache[key] = deviations
        return deviations

    u, v = map(get_deviations, models, layouts, strict=True)
    return prior if u is None or v is None else prior._replace(u=u, v=v)


@cache_per_model
def _get_deviation_cache(mdp: MDP) -> dict[Any, Floats]:
    return {}


def _is_sparse(model: kernels.PackedModel, typical: Floats) -> bool:
    is_atypical = sample_rewards(model) != typical[:, None]
    return bool(is_atypical.mean() <= _MAX_ATYPICAL_FRACTION) and not has_unsampled_rows(model)
