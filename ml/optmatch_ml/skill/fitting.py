"""The choice of the filter's structure and hyperparameters for one game."""

from dataclasses import replace

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.matches import Layout, Matches
from optmatch_ml.skill.drafts import HERO_FEATURE_COUNT
from optmatch_ml.skill.effects import EFFECT_KINDS, select_effect_kinds
from optmatch_ml.skill.engine import Engine
from optmatch_ml.skill.hyperparameters import (
    COVARIATE_GROUPS,
    COVARIATE_HYPERPRIORS,
    PLAYER_HYPERPRIORS,
    Hyperprior,
    build_priors,
    encode_values,
    get_effect_hyperpriors,
)
from optmatch_ml.skill.labels import (
    build_evidence,
    compute_soft_results,
    compute_targets,
    fit_evidence_weights,
    fit_margin_scales,
    get_default_weights,
)
from optmatch_ml.skill.measurements import (
    expand_prematch,
    find_participation_column,
    fit_measurements,
    standardize_statistics,
)
from optmatch_ml.skill.profiles import HISTORY_FEATURE_COUNT, STATISTIC_RETENTION
from optmatch_ml.skill.settings import SkillSettings
from optmatch_ml.skill.stacker import compute_staleness
from optmatch_ml.skill.tuning import TuningProblem, tune_hyperparameters
from optmatch_ml.training_set import build_training_set

MAX_TUNING_ROWS = 500_000
MAX_TUNING_QUERIES = 60_000
MAX_SCALING_VALUES = 4_000_000
TUNING_SLOTS = 320
COVARIANCE_BUDGET = 1e11
"""The bound on `slot_count**2 * match_count`, the multiplications of one pass."""
MIN_BUDGETED_SLOTS = 512
MIN_COVARIANCE_GAIN = 1e-4


def select_window(history: Matches, row_count: int) -> Matches:
    """Return the last matches of `history` that have about `row_count` rows."""
    first = np.searchsorted(history.team_offsets[::2], history.team_offsets[-1] - row_count)
    return history.select(slice(min(first, len(history) - 1), None))


def fit_structure(window: Matches, layout: Layout) -> Arrays:
    """Return the parameters that follow from the columns, with no pass of the filter."""
    sample = select_window(window, MAX_SCALING_VALUES // max(window.statistics.shape[1], 1))
    participation_column = find_participation_column(sample)
    # Where participation varies, a roster's length reveals that substitutes were used.
    is_uneven = participation_column is None and np.diff(window.team_size)[::2].any()
    parameters = fit_measurements(sample, participation_column) | {
        "has_uneven_sides": np.array([is_uneven]),
        "has_parties": np.array([window.party_size.max() > 1]),
        "hero_count": np.array([layout.has_heroes * window.cardinalities["hero"]]),
        "effect_kinds": select_effect_kinds(window, layout),
        "margin_scale": fit_margin_scales(window),
        "evidence_weights": get_default_weights(3 + 2 * window.statistics.shape[1]),
        "slot_count": np.array([0]),
    }
    group_sizes = [
        HISTORY_FEATURE_COUNT,
        2 * len(STATISTIC_RETENTION) * parameters["statistic_projection"].shape[1],
        2 * expand_prematch(window.select(slice(0, 1)), parameters).shape[1],
        *np.multiply([HERO_FEATURE_COUNT, 2, 2], layout.has_heroes),
    ]
    parameters["covariate_group"] = np.repeat(np.arange(len(group_sizes)), group_sizes)
    return parameters


def select_hyperpriors(parameters: Arrays, layout: Layout) -> dict[str, Hyperprior]:
    """Return the hyperprior of each hyperparameter that has a meaning in this game."""
    names = [
        f"{COVARIATE_GROUPS[group]}_variance" for group in np.unique(parameters["covariate_group"])
    ]
    hyperpriors = {name: COVARIATE_HYPERPRIORS[name] for name in [*names, "covariate_drift"]}
    if layout.has_players:
        hyperpriors |= PLAYER_HYPERPRIORS
    for index in parameters["effect_kinds"]:
        hyperpriors |= get_effect_hyperpriors(EFFECT_KINDS[index])
    return hyperpriors


def estimate_dispersion(soft_result: Array) -> float:
    """Return the variance of `soft_result` relative to that of an even binary result."""
    return float(np.clip(4 * np.mean((soft_result - 0.5) ** 2), 0.2, 1.0))


def fit_filter(history: Matches, layout: Layout, settings: SkillSettings, seed: int) -> Arrays:
    """Return every parameter that an `Engine` needs."""
    window = select_window(history, MAX_TUNING_ROWS)
    parameters = fit_structure(window, layout)
    hyperpriors = select_hyperpriors(parameters, layout)
    values = {name: hyperprior.initial for name, hyperprior in hyperpriors.items()}
    fixed = settings.fixed_hyperparameters
    values |= fixed
    evidence = build_evidence(
        window, standardize_statistics(window, parameters), parameters["margin_scale"]
    )
    soft_result = compute_soft_results(evidence, parameters["evidence_weights"])
    values["dispersion"] = estimate_dispersion(soft_result)
    problem = build_problem(window, layout, parameters | encode_values(values), seed)

    logit = problem.history.estimates.terms.sum(axis=1)
    parameters["evidence_weights"] = fit_evidence_weights(evidence, logit)
    soft_result = compute_soft_results(evidence, parameters["evidence_weights"])
    values["dispersion"] = estimate_dispersion(soft_result)
    hyperpriors["dispersion"] = Hyperprior(values["dispersion"], 0.5)

    def run_filter(trial: dict[str, float], slot_count: int) -> Array:
        priors = build_priors(
            trial | fixed, parameters["covariate_group"], parameters["effect_kinds"]
        )
        return problem.compute_basis(priors, soft_result, slot_count)

    slot_count = budget_slots(history, settings) * layout.has_players
    if slot_count:
        diagonal, dense = (
            problem.compute_loss(run_filter(values, count))[0]
            for count in (0, min(slot_count, TUNING_SLOTS))
        )
        slot_count *= diagonal - dense > MIN_COVARIANCE_GAIN * problem.weight.sum()
    values = tune_hyperparameters(
        problem,
        {name: hyperprior for name, hyperprior in hyperpriors.items() if name not in fixed},
        lambda trial: run_filter(trial, min(slot_count, TUNING_SLOTS)),
        settings.tuning_iterations,
    )
    return parameters | encode_values(values | fixed) | {"slot_count": np.array([slot_count])}


def budget_slots(history: Matches, settings: SkillSettings) -> int:
    """Return the number of players that the dense block can afford."""
    affordable = int(np.sqrt(COVARIANCE_BUDGET / len(history)))
    required = history.cardinalities["player"] + 32
    if affordable < min(MIN_BUDGETED_SLOTS, required):
        return 0
    return min(affordable, required, settings.max_covariance_players)


def build_problem(window: Matches, layout: Layout, parameters: Arrays, seed: int) -> TuningProblem:
    """Replay `window` once under `parameters`, to fix the covariates of it and of its queries."""
    training = build_training_set(window, layout.model_copy(update={"has_heroes": False}), seed)
    # Sampling in proportion to the weight loses the least information.
    inclusion = np.minimum(training.weight * MAX_TUNING_QUERIES / training.weight.sum(), 1.0)
    inclusion = np.minimum(inclusion, 10 * training.weight)
    selected = np.flatnonzero(np.random.default_rng(seed).random(len(inclusion)) < inclusion)
    queries, cutoff = training.queries.select(selected), training.cutoff[selected]
    history_batch, query_batch = Engine(parameters, {}).replay_history(window, queries, cutoff)
    return TuningProblem(
        history=history_batch,
        queries=query_batch,
        cutoff=cutoff,
        weight=(training.weight / inclusion)[selected],
        target=compute_targets(queries, parameters),
        staleness=compute_staleness(queries.age_days, queries.age_days.max()),
    )
