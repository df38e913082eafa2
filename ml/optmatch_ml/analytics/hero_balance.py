"""Each hero's effect on the result, adjusted for the players who pick it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.analytics.additive_fit import AdditiveFit, count_members
from optmatch_ml.analytics.significance import convert_to_points, tabulate_effects
from optmatch_ml.arrays import Array
from optmatch_ml.matches import MISSING, Matches


@dataclass(frozen=True)
class HeroBalance:
    """Effects relative to the average pick. An era is a patch or a season."""

    heroes: pl.DataFrame
    """One row per hero, strongest first, with the columns of `tabulate_effects` for the last era.

    Also `hero, match_count, win_rate, logit, standard_deviation`.
    """
    eras: pl.DataFrame  # hero, era (index), effect: one row per era in which the hero was picked


def estimate_hero_balance(
    matches: Matches, fit: AdditiveFit, era: Array, hero_ids: pl.Series
) -> HeroBalance:
    """Return the posterior effects of the fit's heroes. `era` is the one that it was given."""
    shape = matches.cardinalities["hero"], int(era.max()) + 1
    match, is_picked = matches.row_team // 2, matches.hero != MISSING
    cell = np.where(is_picked, matches.hero * shape[1] + era[match], MISSING)
    picks = np.bincount(cell[is_picked], minlength=shape[0] * shape[1]).reshape(shape)
    logit = np.broadcast_to(fit.coefficients["hero"][:, None], shape)
    logit = logit + fit.coefficients.get("hero_era", np.zeros(picks.size)).reshape(shape)
    logit -= np.sum(picks * logit, axis=0) / np.maximum(picks.sum(axis=0), 1)
    deviation = np.sqrt(_compute_variance(_compute_information(matches, fit, cell, shape), fit))

    won = 0.5 + matches.spread_to_rows(matches.result - 0.5)
    win_counts = np.bincount(matches.hero[is_picked], won[is_picked], shape[0])
    codes = np.flatnonzero(picks.any(axis=1))
    heroes = tabulate_effects(logit[codes, -1], deviation[codes, -1]).with_columns(
        hero=hero_ids.gather(codes),
        match_count=picks[codes].sum(axis=1),
        win_rate=win_counts[codes] / picks[codes].sum(axis=1),
        logit=logit[codes, -1],
        standard_deviation=deviation[codes, -1],
    )
    codes, indices = np.nonzero(picks)
    effect = convert_to_points(logit[codes, indices])
    eras = pl.DataFrame({"hero": hero_ids.gather(codes), "era": indices, "effect": effect})
    return HeroBalance(heroes.sort("effect", "hero", descending=[True, False]), eras)


def _compute_information(
    matches: Matches, fit: AdditiveFit, cell: Array, shape: tuple[int, int]
) -> Array:
    """Return the (hero, era) Fisher information that remains after the pickers' own terms."""
    cell_count = shape[0] * shape[1]
    features = count_members(
        matches, cell, matches.spread_to_rows(np.ones(len(matches))), cell_count
    )
    information: Array = features.power(2).T @ fit.curvature
    if "player" in fit.precision:
        rows = (cell != MISSING) & (matches.player != MISSING)
        player, curvature = matches.player[rows], fit.curvature[matches.row_team[rows] // 2]
        keys, key_index = np.unique(player * cell_count + cell[rows], return_inverse=True)
        precision = np.bincount(player, curvature) + fit.precision["player"]
        explained = np.bincount(key_index, curvature) ** 2 / precision[keys // cell_count]
        information = information - np.bincount(keys % cell_count, explained, cell_count)
    return (1 - fit.leverage) * np.maximum(information, 0.0).reshape(shape)


def _compute_variance(information: Array, fit: AdditiveFit) -> Array:
    """Return the (hero, era) posterior variance of a hero's term plus its deviation in an era."""
    era_variance = 1 / fit.precision.get("hero_era", np.inf)
    prior_share = 1 / (1 + information * era_variance)
    hero_precision = fit.precision["hero"] + np.sum(information * prior_share, 1, keepdims=True)
    variance: Array = prior_share * era_variance + prior_share**2 / hero_precision
    return variance
