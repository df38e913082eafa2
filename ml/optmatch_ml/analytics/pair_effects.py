"""Synergy and counter effects beyond the members' own strength, by score tests.

A pair's feature is 1 in a match where side 0 has the pair, and -1 where side 1 has it. It is tested
against the residuals of the additive fit, after removing its projection on its two members' own
features. Two players who are never apart thus have no measurable effect. The projection on the
fit's other terms is left in the variance, which makes the tests conservative.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.analytics.additive_fit import AdditiveFit
from optmatch_ml.analytics.side_counts import SideCounts, sum_products
from optmatch_ml.analytics.significance import tabulate_effects
from optmatch_ml.arrays import Array
from optmatch_ml.matches import Matches

MAX_HERO_COUNT = 800
MIN_PAIR_MATCH_COUNT = 20
MIN_INFORMATION = 3.0
"""That of 12 even matches. Below it, the score is too far from normal for its p-value to hold."""


@dataclass(frozen=True)
class PairEffects:
    """Frames of `first, second, match_count, win_rate` and the columns of `tabulate_effects`.

    Both have one row per tested pair, strongest first. A counter's `first` has the advantage.
    """

    synergies: pl.DataFrame
    counters: pl.DataFrame


def estimate_pair_effects(matches: Matches, fit: AdditiveFit, hero_ids: pl.Series) -> PairEffects:
    """Test every frequent pair of team-mates, and of opponents."""
    sides = SideCounts.build(matches, MAX_HERO_COUNT)
    ids = hero_ids.gather(sides.codes)
    synergies, counters = (
        _test_pairs(sides, matches.result, fit, ids, is_counter) for is_counter in (False, True)
    )
    return PairEffects(synergies, counters)


def rank_pairs(pairs: pl.DataFrame, sign: int = 1) -> pl.DataFrame:
    """Sort by the effect times `sign`, so that a few lucky matches never come first.

    Significant pairs are ranked by the end of their interval that is nearer to zero, and then the
    others by their z-score.
    """
    is_confirmed = pl.col("is_significant") & (sign * pl.col("effect") > 0)
    strength = pl.when(is_confirmed).then("lower" if sign > 0 else "upper").otherwise("z_score")
    return pairs.sort(is_confirmed, sign * strength, descending=True, maintain_order=True)


def _test_pairs(
    sides: SideCounts, result: Array, fit: AdditiveFit, ids: pl.Series, is_counter: bool
) -> pl.DataFrame:
    # The feature of the pair (a, b) is first[a] * partner[b] - second[a] * other_partner[b].
    first, second, curvature = sides.first, sides.second, fit.curvature
    partner, other_partner = (second, first) if is_counter else (first, second)
    own, mirrored = first - second, first * second

    def sum_sides(first_weight: Array, second_weight: Array) -> Array:
        products = sum_products(first.sign(), first_weight, partner.sign())
        return products + sum_products(second.sign(), second_weight, other_partner.sign())

    match_count = sum_sides(1.0 * (result != 0.5), 1.0 * (result != 0.5))
    a, b = np.nonzero(np.triu(match_count >= MIN_PAIR_MATCH_COUNT, 1))
    win_rate = sum_sides(1.0 * (result == 1), 1.0 * (result == 0))[a, b] / match_count[a, b]
    score = (
        sum_products(first, fit.residual, partner)
        - sum_products(second, fit.residual, other_partner)
    )[a, b]
    information = (
        sum_products(first * first, curvature, partner * partner)
        + sum_products(second * second, curvature, other_partner * other_partner)
        - 2 * sum_products(mirrored, curvature, mirrored)
    )[a, b]

    cross = sum_products(first * own, curvature, partner)
    cross -= sum_products(second * own, curvature, other_partner)
    # (pair, 2): the feature's product with each member's. A counter's feature is antisymmetric.
    cross = np.column_stack([cross[a, b], -cross[b, a] if is_counter else cross[b, a]])
    members = np.column_stack([a, b])
    gram = sum_products(own, curvature, own)[members[:, :, None], members[:, None, :]]
    projection = np.linalg.solve(gram + 1e-6 * np.eye(2), cross[:, :, None])[:, :, 0]
    score -= np.sum(projection * (own.T @ fit.residual)[members], axis=1)
    information -= np.sum(projection * cross, axis=1)

    is_reversed = is_counter & (score < 0)
    pairs = pl.DataFrame(
        {
            "first": ids.gather(np.where(is_reversed, b, a)),
            "second": ids.gather(np.where(is_reversed, a, b)),
            "match_count": match_count[a, b].astype(np.int64),
            "win_rate": np.where(is_reversed, 1 - win_rate, win_rate),
        }
    )
    is_tested = information >= MIN_INFORMATION
    score, information = np.where(is_reversed, -score, score)[is_tested], information[is_tested]
    effects = tabulate_effects(score / information, information**-0.5)
    return rank_pairs(pairs.filter(is_tested).hstack(effects))
