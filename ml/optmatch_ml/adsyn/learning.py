"""Algorithm 1 from start to end: a random graph, the ridge penalty, and annealing."""

from dataclasses import dataclass, field

import numpy as np

from optmatch_ml.adsyn.annealing import anneal_graph
from optmatch_ml.adsyn.capabilities import MIN_RIDGE, build_linear_system, select_ridge
from optmatch_ml.adsyn.graph import compute_mean_distance, generate_random_graph
from optmatch_ml.adsyn.incremental_fit import IncrementalFit
from optmatch_ml.adsyn.observations import Observations
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.adsyn.synergy import compute_synergy, tabulate_compatibility
from optmatch_ml.arrays import Array

VALIDATION_FRACTION = 0.2
CHECKPOINT_STEPS = 250
EARLY_STOPPING_ROUNDS = 3
MAX_DESIGN_CELLS = 20_000_000  # bounds the memory of the dense design matrix
MAX_ROWS_PER_VERTEX = 200  # bounds the rows that one flip changes in a small graph


@dataclass
class LearnedGraph:
    """The outcome of `learn_graph`. Curves hold (step, root-mean-square error)."""

    initial_distance: Array
    distance: Array
    ridge: float
    step_count: int = 0
    selected_step: int = 0
    training_curve: list[tuple[int, float]] = field(default_factory=list)
    validation_curve: list[tuple[int, float]] = field(default_factory=list)


def learn_graph(
    observations: Observations, vertex_count: int, settings: AdSynSettings, seed: int
) -> LearnedGraph:
    """Learn the graph structure. Annealing uses a bounded number of the latest observations."""
    generator = np.random.default_rng(seed)
    distance = generate_random_graph(vertex_count, settings.edge_probability, generator)
    compatibility = tabulate_compatibility(settings, vertex_count, compute_mean_distance(distance))
    ridge = settings.ridge
    if ridge == "auto":
        system = build_linear_system(observations, distance, compatibility)
        ridge = select_ridge(observations, system)
    graph = LearnedGraph(distance, distance, max(ridge, MIN_RIDGE))

    max_rows = min(MAX_DESIGN_CELLS // (vertex_count + 1), MAX_ROWS_PER_VERTEX * vertex_count)
    rows = np.arange(max(len(observations) - max_rows, 0), len(observations))
    split = int(len(rows) * (1 - VALIDATION_FRACTION * settings.early_stopping))
    if split and settings.max_steps:
        training, validation = observations.select(rows[:split]), observations.select(rows[split:])
        fit = IncrementalFit(training, distance, compatibility, graph.ridge)
        _record_checkpoint(graph, fit, validation)
        for graph.step_count in anneal_graph(fit, settings, generator):
            if graph.step_count % CHECKPOINT_STEPS == 0:
                _record_checkpoint(graph, fit, validation)
            if graph.step_count - graph.selected_step >= EARLY_STOPPING_ROUNDS * CHECKPOINT_STEPS:
                break
        if graph.step_count % CHECKPOINT_STEPS:
            _record_checkpoint(graph, fit, validation)
    return graph


def _record_checkpoint(graph: LearnedGraph, fit: IncrementalFit, validation: Observations) -> None:
    """Extend the curves, and select the current graph unless an earlier one validated better."""
    graph.training_curve.append((graph.step_count, fit.error))
    if len(validation):
        synergy = compute_synergy(
            validation.lineups, fit.distance, fit.compatibility, fit.capability
        )
        error = float(np.sqrt(np.mean(validation.weight * (validation.target - synergy) ** 2)))
        is_best = all(error < earlier for _, earlier in graph.validation_curve)
        graph.validation_curve.append((graph.step_count, error))
        if not is_best:
            return
    graph.distance, graph.selected_step = fit.distance.copy(), graph.step_count
