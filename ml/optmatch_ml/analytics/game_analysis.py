"""Everything that is measured on a window of matches without a trained model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from optmatch_ml.analytics.additive_fit import fit_additive_model
from optmatch_ml.analytics.hero_balance import HeroBalance, estimate_hero_balance
from optmatch_ml.analytics.pair_effects import PairEffects, estimate_pair_effects
from optmatch_ml.analytics.relationship_graphs import RelationshipGraphs, summarize_graphs
from optmatch_ml.arrays import Array
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.matches import Layout

MAX_ERA_COUNT = 6


@dataclass(frozen=True)
class GameAnalysis:
    """Where a game has no heroes, its players take their place in `pairs` and `graphs`."""

    layout: Layout
    outcomes: pl.DataFrame  # start_time, margin, relative_outcome: one row per match
    era_kind: str  # patch or season
    era_names: list[str]  # oldest first
    pairs: PairEffects
    balance: HeroBalance | None
    graphs: RelationshipGraphs


def analyze_game(appearances: pl.DataFrame, layout: Layout) -> GameAnalysis:
    """Analyze the matches of `appearances`, whose `season` is filled in."""
    vocabulary = Vocabulary(layout.model_copy(update={"statistic_names": (), "prematch_names": ()}))
    vocabulary.extend(appearances)
    log = vocabulary.encode_log(appearances)
    matches, hero_ids = log.matches, vocabulary.hero_ids
    era_kind = "patch" if np.mean(matches.context["patch"] >= 0) > 0.5 else "season"
    era, era_names = _assign_eras(matches.context[era_kind], vocabulary.ids[era_kind].to_list())
    fit = fit_additive_model(matches, layout, era)
    has_picks = layout.has_heroes and len(hero_ids) > 0
    return GameAnalysis(
        layout=layout,
        outcomes=log.index.select(
            "start_time", margin=matches.margin, relative_outcome=matches.relative_outcome
        ).fill_nan(None),
        era_kind=era_kind,
        era_names=era_names,
        pairs=estimate_pair_effects(matches, fit, hero_ids),
        balance=estimate_hero_balance(matches, fit, era, hero_ids) if has_picks else None,
        graphs=summarize_graphs(matches, hero_ids),
    )


def _assign_eras(codes: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Return each match's index into the latest eras, of which the first also holds older ones."""
    # Codes are in order of first appearance. A match with none takes its predecessor's.
    filled = pl.Series(codes).replace(-1, None).forward_fill().fill_null(0).to_numpy()
    first = max(len(names) - MAX_ERA_COUNT, 0)
    latest_names = names[first:]
    if first:
        latest_names[0] = f"to {latest_names[0]}"
    return np.maximum(filled - first, 0), latest_names
