"""The fit of everything that the filter needs before it runs, on a window of a game's history."""

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.calibration import fit_logistic
from optmatch_ml.matches import Layout, Matches
from optmatch_ml.skill.engine import Batch, Engine
from optmatch_ml.skill.hyperparameters import (
    COVARIATE_GROUPS,
    Hyperprior,
    build_priors,
    check_hyperparameter_names,
    encode_values,
    get_performance_hyperpriors,
    select_hyperpriors,
)
from optmatch_ml.skill.labels import (
    STATISTIC_COLUMN,
    build_evidence,
    compute_soft_results,
    compute_targets,
    estimate_dispersion,
    fit_evidence_weights,
)
from optmatch_ml.skill.measurements import (
    compute_performance,
    rate_performance,
    standardize_statistics,
)
from optmatch_ml.skill.profiles import STATISTIC_RETENTION
from optmatch_ml.skill.settings import SkillSettings
from optmatch_ml.skill.stacker import compute_staleness
from optmatch_ml.skill.structure import (
    compute_slot_count,
    fit_structure,
    list_optional_variances,
    remove_unused_parts,
    select_window,
)
from optmatch_ml.skill.tuning import TuningProblem, tune_hyperparameters
from optmatch_ml.skill.update import Observations
from optmatch_ml.training_set import build_training_set

MAX_TUNING_ROWS = 500_000
MAX_TUNING_QUERIES = 60_000
TUNING_SLOTS = 320
MIN_GAIN = 1e-4
"""The reduction in log loss per match that justifies an optional part's running time."""
MIN_COVARIANCE_GAIN = 5e-4
MIN_PRUNING_MATCHES = 200_000


def fit_filter(history: Matches, layout: Layout, settings: SkillSettings, seed: int) -> Arrays:
    """Return every parameter that an `Engine` needs."""
    check_hyperparameter_names(settings.fixed_hyperparameters)
    window = select_window(history, MAX_TUNING_ROWS)
    parameters = fit_structure(window, layout)
    hyperpriors = select_hyperpriors(parameters, layout)
    problem = build_problem(window, layout, parameters, hyperpriors, seed)
    observations = fit_observations(problem.history, layout, parameters, hyperpriors)

    values = {name: hyperprior.initial for name, hyperprior in hyperpriors.items()}
    fixed = {name: each for name, each in settings.fixed_hyperparameters.items() if name in values}
    values |= fixed

    def run_filter(changes: dict[str, float], slot_count: int) -> Array:
        kinds, groups = parameters["effect_kinds"], parameters["covariate_group"]
        priors = build_priors(values | changes, groups, kinds)
        return problem.compute_basis(priors, observations, min(slot_count, TUNING_SLOTS))

    def compute_loss(changes: dict[str, float], slot_count: int) -> float:
        total_loss = problem.compute_loss(run_filter(changes, slot_count))[0]
        return total_loss / float(problem.weight.sum())

    def select_slots(slot_count: int) -> int:
        gain = slot_count and compute_loss({}, 0) - compute_loss({}, slot_count)
        return slot_count if gain > MIN_COVARIANCE_GAIN else 0

    slot_count = compute_slot_count(history, settings.max_covariance_players) * layout.has_players
    slot_count = select_slots(slot_count)
    free = {
        name: each for name, each in hyperpriors.items() if each.deviation and name not in fixed
    }
    values |= tune_hyperparameters(
        problem, free, lambda changes: run_filter(changes, slot_count), settings.tuning_iterations
    )
    slot_count = select_slots(slot_count)  # tuning can make the covariance redundant
    if len(history) >= MIN_PRUNING_MATCHES:
        loss = compute_loss({}, slot_count)
        for name in [each for each in list_optional_variances(parameters) if each not in fixed]:
            if (pruned_loss := compute_loss({name: 0.0}, slot_count)) - loss < MIN_GAIN:
                values[name], loss = 0.0, pruned_loss
    parameters["slot_count"] = np.array([slot_count])
    return remove_unused_parts(parameters, values) | encode_values(values)


def build_problem(
    window: Matches,
    layout: Layout,
    parameters: Arrays,
    hyperpriors: dict[str, Hyperprior],
    seed: int,
) -> TuningProblem:
    """Replay `window` under the initial hyperparameters, to fix its covariates and its queries'."""
    # Without heroes in the layout, the training set has no undrafted queries.
    training = build_training_set(window, layout.model_copy(update={"has_heroes": False}), seed)
    # Sampling in proportion to the weight loses the least information.
    rate = min(MAX_TUNING_QUERIES / training.weight.sum(), 10.0)
    inclusion = np.minimum(rate * training.weight, 1.0)
    selected = np.flatnonzero(np.random.default_rng(seed).random(len(inclusion)) < inclusion)
    queries, cutoff = training.queries.select(selected), training.cutoff[selected]
    values = {name: hyperprior.initial for name, hyperprior in hyperpriors.items()}
    engine = Engine(parameters | encode_values(values), {})
    history_batch, query_batch = engine.replay_history(window, queries, cutoff)
    return TuningProblem(
        history=history_batch,
        queries=query_batch,
        cutoff=cutoff,
        weight=(training.weight / inclusion)[selected],
        target=compute_targets(queries, parameters),
        staleness=compute_staleness(queries.age_days, queries.age_days.max()),
    )


def fit_observations(
    history: Batch, layout: Layout, parameters: Arrays, hyperpriors: dict[str, Hyperprior]
) -> Observations:
    """Learn what the filter observes, and add that to `parameters` and `hyperpriors`."""
    matches = history.matches
    statistics = standardize_statistics(matches, parameters)
    evidence = build_evidence(matches, statistics, parameters["margin_scale"])
    if layout.has_scores:  # a side's statistics add nothing to its margin
        evidence[:, STATISTIC_COLUMN:] = 0
    logit = history.estimates.terms.sum(axis=1)
    parameters["evidence_weights"] = fit_evidence_weights(evidence, logit)
    soft_result = compute_soft_results(evidence, parameters["evidence_weights"])
    hyperpriors["dispersion"] = Hyperprior(estimate_dispersion(soft_result), 0.5)

    performance = compute_performance(statistics, matches, parameters)
    if performance.size and layout.has_players:
        # A statistic counts as much as the players' long-run means of it predict results.
        is_statistic = parameters["covariate_group"] == COVARIATE_GROUPS.index("statistics")
        means = history.design.covariates[:, is_statistic].astype(np.float64)
        long_run_means = np.hsplit(means, len(STATISTIC_RETENTION))[-1]
        weights = fit_logistic(long_run_means, soft_result, np.ones(len(means)), 2.0)
        scale = float(np.std(performance @ weights)) + 1e-3
        parameters["performance_weights"] = weights / scale
        hyperpriors |= get_performance_hyperpriors(scale)
    outputs = np.zeros((2, len(matches)))
    return Observations(soft_result, rate_performance(performance, parameters), *outputs)
