from ._access import (
    cache_per_model as cache_per_model,
    check_action as check_action,
    check_state as check_state,
    describe_state as describe_state,
    get_action_name as get_action_name,
    get_dynamics as get_dynamics,
    get_explicit_labels as get_explicit_labels,
    get_outcomes as get_outcomes,
    get_state_label as get_state_label,
    get_unseen_rule as get_unseen_rule,
)
from ._csr import (
    build_reward_mask as build_reward_mask,
    get_entry_rows as get_entry_rows,
    import_scipy_sparse as import_scipy_sparse,
    select_rows as select_rows,
    take_rows as take_rows,
)
from ._graphs import (
    group_entries_by_successor as group_entries_by_successor,
    search_backwards as search_backwards,
    transpose_chain as transpose_chain,
)
from ._grid import DIRECTIONS as DIRECTIONS, Grid as Grid
from ._labels import look_up_labels as look_up_labels, make_hashable as make_hashable
from ._policies import (
    check_partial_policy as check_partial_policy,
    check_policy as check_policy,
    check_policy_table as check_policy_table,
)
from ._values import (
    check_value_table as check_value_table,
    check_value_table_for_model as check_value_table_for_model,
)
from .loaders._gymnasium import (
    get_known_action_names as get_known_action_names,
    get_known_grid as get_known_grid,
)
from .loaders._observations import ObservationIndex as ObservationIndex
from .loaders._samples import (
    UNSEEN_RULES as UNSEEN_RULES,
    estimate_from_indices as estimate_from_indices,
    get_outcome_counts as get_outcome_counts,
    get_required_visits as get_required_visits,
)
from .loaders._transitions import TransitionTable as TransitionTable
from .mdp import (
    MDP as MDP,
    Outcome as Outcome,
    build_model as build_model,
    check_model as check_model,
)
