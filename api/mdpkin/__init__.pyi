from . import grids as grids, plot as plot
from .aggregation import Aggregation as Aggregation, aggregate as aggregate
from .distances import (
    Difference as Difference,
    Explanation as Explanation,
    FarthestState as FarthestState,
    StateDistances as StateDistances,
    distance as distance,
    explain as explain,
    paired_state_distances as paired_state_distances,
    pairwise_distances as pairwise_distances,
    state_distances as state_distances,
)
from .estimation import (
    Comparison as Comparison,
    ConfidenceInterval as ConfidenceInterval,
    PairDifference as PairDifference,
    ValueEstimate as ValueEstimate,
    bootstrap_value as bootstrap_value,
    compare_estimates as compare_estimates,
    map_policy as map_policy,
)
from .learning import (
    CAB1 as CAB1,
    Learning as Learning,
    LinearSchedule as LinearSchedule,
    ModelBasedLearning as ModelBasedLearning,
    Reuse as Reuse,
    Step as Step,
    Turn as Turn,
    learn_model_based as learn_model_based,
    q_learning as q_learning,
    reuse_policy as reuse_policy,
)
from .library import (
    LibraryLearning as LibraryLearning,
    Match as Match,
    Task as Task,
    TaskLibrary as TaskLibrary,
)
from .model import MDP as MDP
from .planning import Solution as Solution, evaluate as evaluate, solve as solve
from .value_transfer import (
    ValueBounds as ValueBounds,
    transfer as transfer,
    value_bounds as value_bounds,
)

__version__: str
