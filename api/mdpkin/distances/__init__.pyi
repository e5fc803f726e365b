from ._actions import ActionMap as ActionMap, align_actions as align_actions
from ._batches import (
    PairwiseConfig as PairwiseConfig,
    compute_log_likelihoods as compute_log_likelihoods,
)
from ._bisimulation import compute_bisimulation_labels as compute_bisimulation_labels
from ._completion import complete_estimate as complete_estimate
from ._config import DistanceConfig as DistanceConfig, Kind as Kind, Metric as Metric
from ._correspondence import Correspondence as Correspondence
from ._coupling import (
    Coupling as Coupling,
    build_transport_problem as build_transport_problem,
    couple_within_classes as couple_within_classes,
    find_optimal_coupling as find_optimal_coupling,
)
from ._envelope import has_entries_below as has_entries_below
from ._equivalence import (
    EquivalenceClasses as EquivalenceClasses,
    are_equivalent as are_equivalent,
    find_equivalence_classes as find_equivalence_classes,
)
from ._packing import check_comparable as check_comparable
from ._reconciliation import get_layout_pair as get_layout_pair
from ._solution import NEAR_UNDERFLOW as NEAR_UNDERFLOW, DistanceSolution as DistanceSolution
from ._tiles import compute_distance_table as compute_distance_table
from .explanation import Difference as Difference, Explanation as Explanation, explain as explain
from .paired._function import paired_state_distances as paired_state_distances
from .states import (
    FarthestState as FarthestState,
    StateDistances as StateDistances,
    get_resolved_matrix as get_resolved_matrix,
    state_distances as state_distances,
)
from .tasks import distance as distance, pairwise_distances as pairwise_distances
