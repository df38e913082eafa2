"""The stacker's and the network's inputs, from a batch that the filter has predicted."""

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.skill.effects import EFFECT_KINDS, EffectKind
from optmatch_ml.skill.engine import Batch
from optmatch_ml.skill.hyperparameters import COVARIATE_GROUPS
from optmatch_ml.skill.prediction import (
    ROW_OPPOSITION,
    ROW_SKILL,
    ROW_TEAM_LEVEL,
    ROW_VARIANCE,
    compute_shrinkage,
)
from optmatch_ml.skill.profiles import ROW_EXPERIENCE, ROW_IDLE, ROW_SHARE
from optmatch_ml.skill.stacker import MIN_COLUMN_SCALE, StackerInputs, compute_staleness

CONTRIBUTION_NAMES = ("skill", "heroes", "synergy", "counters", "side")
SKILL, HEROES, SYNERGY, COUNTERS, SIDE = range(len(CONTRIBUTION_NAMES))
GROUP_CONTRIBUTIONS = {"picks": HEROES, "synergy": SYNERGY, "counters": COUNTERS}
MIN_PAIR_SCALE = 0.5
"""Pair terms start near zero and grow as they are learned, so their weights need a tight prior."""


def _classify_effect(kind: EffectKind) -> int:
    if "side_pair" in kind.columns:
        return SIDE
    return HEROES if "hero" in kind.columns else SYNERGY if "lineup" in kind.columns else SKILL


def _summarize_teams(batch: Batch) -> tuple[Array, Array]:
    """Return (match, column) side differences of the belief, and side sums of the context."""
    rosters, rows = batch.design.rosters, batch.estimates.rows
    starts, share = rosters.team_offsets[:-1], batch.row_features[:, ROW_SHARE]

    def average_rows(values: Array) -> Array:
        return np.bincount(batch.matches.row_team, share * values, len(starts))

    skill, variance = rows[:, ROW_SKILL].astype(np.float64), rows[:, ROW_VARIANCE]
    mean_skill, mean_variance = average_rows(skill), average_rows(variance)
    deviation = skill - mean_skill[batch.matches.row_team]
    beliefs = [
        mean_variance,
        average_rows(rows[:, ROW_OPPOSITION]),
        average_rows(rows[:, ROW_TEAM_LEVEL]),
        average_rows(deviation * variance),
        np.sqrt(average_rows(deviation**2) + 0.01),
        np.maximum.reduceat(deviation, starts),
        np.minimum.reduceat(deviation, starts),
    ]
    contexts = [
        average_rows(~rosters.is_drafted & ~rosters.is_anonymous),
        average_rows(batch.row_features[:, ROW_EXPERIENCE]),
        average_rows(batch.estimates.match_count == 0),
        average_rows(batch.row_features[:, ROW_IDLE]),
        mean_skill,
    ]
    belief, context = np.array(beliefs).T, np.array(contexts).T
    return belief[::2] - belief[1::2], context[::2] + context[1::2]


def build_stacker_inputs(batch: Batch, parameters: Arrays) -> StackerInputs:
    """Return the stacker's inputs for the matches of `batch`."""
    matches, estimates = batch.matches, batch.estimates
    by_group = np.array([GROUP_CONTRIBUTIONS.get(name, SKILL) for name in COVARIATE_GROUPS])
    by_effect = [_classify_effect(EFFECT_KINDS[index]) for index in parameters["effect_kinds"]]
    by_term = np.array([SKILL, HEROES, *by_group, *by_effect])
    by_covariate = by_group[parameters["covariate_group"]]
    shrinkage = compute_shrinkage(estimates)
    terms = estimates.terms[:, by_term != SIDE]
    beliefs, team_context = _summarize_teams(batch)
    context = [
        compute_staleness(matches.age_days, parameters["horizon_days"][0]),
        team_context,
        np.log(estimates.variance + 1e-3),
        np.abs(terms.sum(axis=1) * shrinkage),
        parameters["uses_side_size"] * np.log(matches.match_size),
    ]
    contribution = np.r_[by_term[by_term != SIDE], by_covariate, [SKILL] * beliefs.shape[1]]
    return StackerInputs(
        columns=np.hstack([terms, batch.design.covariates, beliefs]) * shrinkage[:, None],
        term_count=terms.shape[1],
        contribution=contribution,
        min_scale=np.where(contribution >= SYNERGY, MIN_PAIR_SCALE, MIN_COLUMN_SCALE),
        context=np.column_stack(context),
        side_term=estimates.terms[:, by_term == SIDE].sum(axis=1) * shrinkage,
    )


def build_row_features(batch: Batch) -> Array:
    """Return (row, feature) values of order 1, with the participation weight in column 0."""
    return np.hstack([batch.row_features, batch.estimates.rows])
