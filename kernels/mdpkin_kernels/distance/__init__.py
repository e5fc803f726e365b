"""Distances between the states of two models, and between the models."""

from .acceleration import CycleSolver, Extrapolator
from .accuracy import (
    AccuracyTarget,
    build_iteration_config,
    compute_error_bound,
    compute_task_error,
)
from .actions import AllActionPairs, MatchedActions
from .barrier import BARRIER_SIZE
from .batch import BatchResults, allocate_credits, compute_pair_distances
from .deterministic import DeterministicUpdater
from .envelope import compute_deviations, fill_estimates
from .exchange import SymmetricVariant, SynchronousVariant, mirror_diagonal_blocks
from .independent import IndependentCoupling
from .iteration import run_iteration
from .lines import HausdorffLines, MatchedLines
from .mico import MicoUpdater
from .ordering import sift_states
from .overestimates import OverestimateFilter
from .packing import (
    ESTIMATED_SINK_COUNT,
    MODEL_HEADER,
    UNKNOWN_STATE,
    ModelBatch,
    PackedModel,
    append_entry,
    fill_packed_model,
    unpack_model,
)
from .paired.bounds import EXPLORED_PAIR, PairTable, PriorBounds
from .paired.search import (
    CAPACITY_EXCEEDED,
    FINISHED,
    ListedPairs,
    Search,
    SearchPolicy,
    SearchStatus,
    Visit,
    search_pairs,
)
from .paired.terms import PairContext, TermWorkspace
from .rare_events import RareEventWorkspace
from .reduction import (
    compute_line_deviations,
    compute_nearest_distances,
    gather_entries,
    quantize_weights,
    scale_entries,
)
from .stochastic import TransportUpdater, compute_action_terms
from .vectorized.entries import EntrySolver
from .vectorized.fixed_chain import MAX_CHAIN_SIZE, FixedChain
from .vectorized.narrow_rows import MAX_INTERNED_PLANS, NarrowRowSolver
from .vectorized.updater import VectorizedUpdater
from .vectorized.wide_rows import WideRowSolver
from .workspace import (
    MAX_SEGMENTS,
    IterationConfig,
    SharedWorkspace,
    SweepStatistics,
    ThreadWorkspace,
)
