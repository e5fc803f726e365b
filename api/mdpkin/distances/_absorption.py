"""Models for a user's cost, which has no entry for the sink that termination leads to.

An episode that terminates stays in the state that it has reached, and keeps that state's costs. If
that state is not terminal, the episode stays in an absorbing copy of it.
"""

from typing import NamedTuple

import numpy as np

from mdpkin_kernels.types import Ints, Outcomes

from ..model import (
    MDP,
    build_model,
    build_reward_mask,
    cache_per_model,
    get_explicit_labels,
    get_outcomes,
    take_rows,
)
from ._packing import Layout


class AbsorbingModel(NamedTuple):
    mdp: MDP  # its rewards are 0, and it never terminates
    copied_states: Ints  # the original of each added state

    def hide_copies(self, layout: Layout) -> Layout:
        """Convert a layout of `mdp` to one of the original model."""
        if not len(self.copied_states):
            return layout
        count = self.mdp.n_states - len(self.copied_states)
        copies, model_state = layout.packed_index[count:], layout.model_state.copy()
        model_state[copies] = self.copied_states
        return layout._replace(
            packed_index=layout.packed_index[:count],
            model_state=model_state,
            auxiliary_states=np.union1d(layout.auxiliary_states, copies),
            farthest_first=layout.farthest_first[layout.farthest_first < count],
            available=layout.available[:count],
        )


@cache_per_model
def get_absorbing_model(mdp: MDP) -> AbsorbingModel:
    offsets, successor, probability, _, terminated = get_outcomes(mdp)
    needs_copy = terminated & ~mdp.terminal[successor]
    copied_states, copy_index = np.unique(successor[needs_copy], return_inverse=True)
    is_absorbing = np.append(mdp.terminal, np.ones(len(copied_states), bool))
    absorbing, shape = np.flatnonzero(is_absorbing), (len(is_absorbing), mdp.n_actions)
    successor = np.append(successor, absorbing)
    successor[np.flatnonzero(needs_copy)] = mdp.n_states + copy_index

    # The table gains a self-loop for each absorbing state, and then an empty row.
    offsets = np.append(
        offsets, offsets[-1] + np.append(1 + np.arange(len(absorbing)), len(absorbing))
    )
    rows = np.arange(shape[0] * shape[1]).reshape(shape)
    is_used = mdp.available[~mdp.terminal].any(axis=0) | mdp.terminal.all()
    rows[absorbing] = mdp.rewards.size + np.where(
        is_used, np.arange(len(absorbing))[:, None], len(absorbing)
    )
    offsets, entries = take_rows(offsets, rows.ravel())
    probability = np.append(probability, np.ones(len(absorbing)))[entries]
    outcomes = Outcomes(offsets, successor[entries], probability, np.empty(0), np.empty(0, bool))

    visits, labels = mdp.visits, get_explicit_labels(mdp)
    if visits is not None:  # the self-loops are as certain as any sampled row
        loop_visits = visits.sum() * (visits.any(axis=0) & is_used)
        visits = np.resize(visits, shape)
        visits[absorbing] = loop_visits
    model = build_model(
        outcomes,
        build_reward_mask(outcomes, shape),
        action_names=mdp.action_names,
        state_labels=labels and labels + tuple((AbsorbingModel, labels[s]) for s in copied_states),
        grid=None if len(copied_states) else mdp.grid,
        visits=visits,
    )
    return AbsorbingModel(model, copied_states)
