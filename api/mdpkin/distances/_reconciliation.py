"""Removes the differences that the samples do not support from pairs of models.

The results are ordinary packed models, so every kind of distance runs on them unchanged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdpkin_kernels.compiler import as_interpreted
from mdpkin_kernels.distance import ModelBatch, unpack_model
from mdpkin_kernels.estimation import GoodnessOfFit
from mdpkin_kernels.types import Bools, Floats, Ints

from .._runtime import map_parallel
from ..model import MDP
from ._absorption import get_absorbing_model
from ._config import DistanceConfig
from ._correspondence import Correspondence, infer_state_map, match_by_label
from ._packing import Layout, build_batch, get_layouts
from ._pooling import TestedPairs, concatenate_samples

# A correspondence fits poorly if more than this fraction of the rows differ under it, and is then
# rejected below this support overlap. Stricter values detect more renumbered models, but discard
# the true correspondence of more models that differ widely.
_MAX_DIFFERING_FRACTION, _MIN_SUPPORT_OVERLAP = 0.5, 0.25
_MAX_INFERRED_PAIRS = 10**6  # of states; more covers larger models, at the cost of a larger matrix


class LayoutPair(NamedTuple):
    """Two models as the kernels compare them."""

    first: Layout
    second: Layout
    weights: tuple[Floats, Floats] | None
    correspondence: Correspondence | None  # None for two exact models


def get_layout_pair(
    a: MDP, b: MDP, config: DistanceConfig, weights: tuple[Floats, Floats] | None = None
) -> LayoutPair:
    """Return both models with their actions aligned, and reconciled if either is estimated."""
    if config.cost is None:
        return _reconcile_pair(a, b, config, weights)
    x, y = get_absorbing_model(a), get_absorbing_model(b)
    if weights is not None:
        weights = (
            np.pad(weights[0], (0, len(x.copied_states))),
            np.pad(weights[1], (0, len(y.copied_states))),
        )
    pair = _reconcile_pair(x.mdp, y.mdp, config, weights)
    first = x.hide_copies(pair.first)
    second = first if pair.first is pair.second else y.hide_copies(pair.second)
    return pair._replace(first=first, second=second)


def _reconcile_pair(
    a: MDP, b: MDP, config: DistanceConfig, weights: tuple[Floats, Floats] | None
) -> LayoutPair:
    first, second = get_layouts([a], [b], config)
    if a.visits is None and b.visits is None:
        return LayoutPair(first, second, weights, None)
    reconciliation = Reconciliation([a, b], [first, second], weights, np.array([[0, 1]]), config)
    pooled, available = reconciliation.pool_rows()
    pooled = pooled._replace(headers=as_interpreted(pooled.headers))  # fields become Python ints

    def extract_model(index: int, layout: Layout) -> tuple[Layout, Floats]:
        header = pooled.headers[index]
        mask = available[header.first_row :][layout.get_row_indices()]
        weight = pooled.weight[header.first_state :][layout.packed_index]
        return layout._replace(packed=unpack_model(pooled, index), available=mask), weight

    new_first, first_weight = extract_model(0, first)
    new_second, second_weight = extract_model(1, second)
    if first is second:
        new_second = new_first  # so that only one triangle of the matrix is computed
    weights = first_weight, second_weight
    return LayoutPair(new_first, new_second, weights, reconciliation.correspondences[0])


class Reconciliation:
    """Chooses a correspondence for each of many pairs of models, and tests their rows under it.

    Each row of `pairs` holds two indices into `models` and `layouts`, and has an estimated model.
    """

    def __init__(
        self,
        models: Sequence[MDP],
        layouts: Sequence[Layout],
        weights: Sequence[Floats | None] | None,
        pairs: Ints,
        config: DistanceConfig,
        worker_count: int = 1,
    ) -> None:
        self._models, self._layouts, self._pairs, self._kind = models, layouts, pairs, config.kind
        self._data = build_batch(layouts, weights), concatenate_samples(models, layouts)
        self.correspondences = match_by_label(models, layouts, pairs, config.kind)
        self._tested = TestedPairs(*self._data, pairs, self.correspondences, worker_count)
        is_empty = [match.states.max() < 0 for match in self.correspondences]
        is_poor = (self.fit.differing_fraction > _MAX_DIFFERING_FRACTION) | is_empty
        poor_fits = np.flatnonzero(is_poor).tolist()
        if any(map_parallel(self._revise_correspondence, poor_fits, worker_count)):
            self._tested = TestedPairs(*self._data, pairs, self.correspondences, worker_count)

    @property
    def fit(self) -> GoodnessOfFit:
        return self._tested.fit

    def pool_rows(self) -> tuple[ModelBatch, Bools]:
        return self._tested.pool_rows(self._kind == "lax", self._layouts[0].mass_bits)

    def _revise_correspondence(self, index: int) -> bool:
        """Replace a poor correspondence by a better or an empty one. Return whether it changed."""
        (i, j), current = self._pairs[index], self.correspondences[index]
        a, b = self._models[i], self._models[j]
        is_rejected = self.fit.support_overlap[index] < _MIN_SUPPORT_OVERLAP
        is_by_index = a.state_labels is None or b.state_labels is None
        may_be_renumbered = is_rejected or is_by_index or current.states.max() < 0
        if may_be_renumbered and a.n_states * b.n_states <= _MAX_INFERRED_PAIRS:
            states = infer_state_map(self._layouts[i], self._layouts[j], self._kind)
            inferred = current._replace(states=states)
            fit = TestedPairs(*self._data, self._pairs[index, None], [inferred], 1).fit
            is_likelier = fit.log_likelihood_ratio[0] > self.fit.log_likelihood_ratio[index]
            if is_likelier and fit.differing_fraction[0] <= _MAX_DIFFERING_FRACTION:
                self.correspondences[index] = inferred
                return True
        if is_rejected:
            self.correspondences[index] = current._replace(states=np.full(a.n_states, -1))
        return bool(is_rejected)
