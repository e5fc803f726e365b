"""The settings that all distance calls share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from mdpkin_kernels.types import Floats

from .._validation import check_choice, check_count, check_discount, check_positive
from ._actions import ActionMap

Kind = Literal["bisimulation", "lax", "mico"]
Metric = Literal["kantorovich", "hausdorff"]
# An iteration reaches `tol`; also six digits of most task distances; or those of every entry.
Precision = Literal["tolerance", "task", "resolved"]

_KINDS, _METRICS = get_args(Kind), get_args(Metric)


class PairCost(NamedTuple):
    """A validated `cost=` argument."""

    table: Floats  # (S, S', 1 or the actions of the first model), C-contiguous
    min_positive: float  # 0 if all entries are 0
    maximum: float


@dataclass(frozen=True)
class DistanceConfig:
    """The validated arguments of `state_distances`, `distance` and the calls built on them."""

    c: float = 0.5
    tol: float = 1e-8
    kind: str = "bisimulation"
    reward_weight: float = 1.0
    actions: ActionMap | None = None
    mean_change: float | None = None
    workers: int | None = None
    progress: bool | None = None
    metric: str = "kantorovich"
    cost: PairCost | None = None

    def __post_init__(self) -> None:
        actions, mean_change = self.actions, self.mean_change
        if actions is not None:
            if isinstance(actions, str) or not isinstance(actions, Mapping | Sequence | np.ndarray):
                raise TypeError(f"actions must be a mapping or a sequence, not {actions!r}")
            if self.kind == "lax":
                raise ValueError(
                    'actions must be None with kind="lax", which matches actions itself'
                )
        vars(self).update(
            c=check_discount("c", self.c),
            tol=min(1.0, check_positive("tol", self.tol)),
            reward_weight=check_positive("reward_weight", self.reward_weight),
            mean_change=None if mean_change is None else check_positive("mean_change", mean_change),
            workers=None if self.workers is None else check_count("workers", self.workers),
        )
        check_choice("kind", self.kind, _KINDS)
        check_choice("metric", self.metric, _METRICS)
