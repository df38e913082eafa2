"""The stacker's and the network's inputs, from a batch that the filter has predicted."""

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.skill.effects import EFFECT_KINDS, EffectKind
from optmatch_ml.skill.engine import Batch
from optmatch_ml.skill.hyperparameters import COVARIATE_GROUPS
from optmatch_ml.skill.prediction import (
    FIRST_EFFECT_TERM,
    LOGISTIC_VARIANCE_SCALE,
    ROW_SKILL,
    ROW_VARIANCE,
)
from optmatch_ml.skill.stacker import StackerInputs, compute_staleness

CONTRIBUTION_NAMES = ("skill", "heroes", "synergy", "counters", "side")
SKILL, HEROES, SYNERGY, COUNTERS, SIDE = range(len(CONTRIBUTION_NAMES))
GROUP_CONTRIBUTIONS = {"picks": HEROES, "synergy": SYNERGY, "counters": COUNTERS}


def _classify_effect(kind: EffectKind) -> int:
    if "side_pair" in kind.columns:
        return SIDE
    return HEROES if "hero" in kind.columns else SYNERGY if "lineup" in kind.columns else SKILL


def build_stacker_inputs(batch: Batch, parameters: Arrays) -> StackerInputs:
    """Return the stacker's inputs."""
    matches, estimates, rosters = batch.matches, batch.estimates, batch.design.rosters
    by_group = np.array([GROUP_CONTRIBUTIONS.get(name, SKILL) for name in COVARIATE_GROUPS])
    by_effect = [_classify_effect(EFFECT_KINDS[index]) for index in parameters["effect_kinds"]]
    by_term = np.array([SKILL, HEROES, *by_group, *by_effect])
    shrinkage = compute_shrinkage(batch)[:, None]
    terms = estimates.terms[:, by_term != SIDE]

    starts, share = rosters.team_offsets[:-1], np.abs(rosters.loading).astype(np.float32)
    rows = estimates.rows
    skill, variance = rows[:, ROW_SKILL], rows[:, ROW_VARIANCE]
    values = np.column_stack(
        [rows[:, [0, 1, 4, 5]], skill * variance, skill**2, ~rosters.is_drafted]
    )
    means = np.add.reduceat(values * share[:, None], starts)
    means[:, 4] -= means[:, 0] * means[:, 1]
    means[:, 5] = np.sqrt(np.maximum(means[:, 5] - means[:, 0] ** 2, 0) + 0.01)
    extras = np.column_stack(
        [
            means[:, 1:6],
            np.maximum.reduceat(skill, starts) - means[:, 0],
            np.minimum.reduceat(skill, starts) - means[:, 0],
        ]
    )
    extras = extras[::2] - extras[1::2]
    totals = means[::2] + means[1::2]

    context = [
        compute_staleness(matches.age_days, parameters["horizon_days"][0]),
        totals[:, 6] > 1,
        batch.context[:, 1],
        batch.context[:, 0],
        batch.context[:, 2],
        np.log(estimates.variance + 1e-3),
        np.abs(terms.sum(axis=1) * shrinkage[:, 0]),
        totals[:, 0],
    ]
    by_column = [
        by_term[by_term != SIDE],
        by_group[parameters["covariate_group"]],
        np.full(extras.shape[1], SKILL),
    ]
    return StackerInputs(
        contribution=np.concatenate(by_column),
        columns=np.hstack([terms, batch.design.covariates, extras]) * shrinkage,
        term_count=terms.shape[1],
        context=np.column_stack(context),
        side_term=estimates.terms[:, by_term == SIDE].sum(axis=1) * shrinkage[:, 0],
    )


def compute_shrinkage(batch: Batch) -> Array:
    """Return the factor by which its uncertainty shrinks each match's logit."""
    shrinkage: Array = 1 / np.sqrt(1 + LOGISTIC_VARIANCE_SCALE * batch.estimates.variance)
    return shrinkage


def build_row_features(batch: Batch) -> Array:
    """Return (row, feature) values of order 1, with the participation weight in column 0."""
    return np.hstack([batch.row_features, batch.estimates.rows])
