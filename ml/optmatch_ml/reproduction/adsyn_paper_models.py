"""The approaches of the AdSyn paper's Table 2, as functions from a split to predicted margins.

Each returns the home side's margin for the training rows and for the test rows.
"""

import numpy as np
import polars as pl

from optmatch_ml.adsyn.capabilities import build_linear_system, solve_capabilities
from optmatch_ml.adsyn.graph import compute_mean_distance
from optmatch_ml.adsyn.learning import learn_graph
from optmatch_ml.adsyn.observations import Observations, compute_exposure, compute_recency
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.adsyn.synergy import POOLED_AGENT, Lineups, compute_synergy, tabulate_compatibility
from optmatch_ml.arrays import Array
from optmatch_ml.encoding import convert_to_days
from optmatch_ml.reproduction.adsyn_paper_splits import SIDES, Split, list_players

PERCENTAGE_NAMES = ("three_pointers", "field_goals", "free_throws")
EVENT_NAMES = (
    "fouls",
    "defensive_rebounds",
    "offensive_rebounds",
    "steals",
    "turnovers",
    "assists",
    "blocks",
    *(f"{name}_{outcome}" for name in PERCENTAGE_NAMES for outcome in ("attempted", "made")),
)
"""The counts that a stints frame must have for each side, as `home_NAME` and `away_NAME`."""
PRIOR_SECONDS = 600
"""Every line-up's statistics include this much league-average play, so that all are defined."""


def get_margin(rows: pl.DataFrame) -> Array:
    """Return the home side's points less the away side's."""
    return (rows["home_points"] - rows["away_points"]).to_numpy()


def predict_adsyn(split: Split, settings: AdSynSettings, seed: int) -> tuple[Array, Array]:
    """Return definition 4.7's values. Every training player is an agent; any other is pooled."""
    training = split[0]
    players = list_players(training).unique().sort()
    training_lineups, test_lineups = (_encode_lineups(rows, players) for rows in split)
    duration = training["duration_seconds"].to_numpy()
    time_days = convert_to_days(training["start_time"])
    observations = Observations(
        training_lineups,
        get_margin(training),
        compute_exposure(settings, duration / duration.mean()),
        compute_recency(settings, time_days.max() - time_days),
    )
    graph = learn_graph(observations, len(players), settings, seed)
    mean_distance = compute_mean_distance(graph.distance)
    compatibility = tabulate_compatibility(settings, len(players), mean_distance)
    system = build_linear_system(observations, graph.distance, compatibility)
    capability = solve_capabilities(*system.compute_normal_equations(), graph.ridge)
    return (
        compute_synergy(training_lineups, graph.distance, compatibility, capability),
        compute_synergy(test_lineups, graph.distance, compatibility, capability),
    )


def predict_regression(split: Split) -> tuple[Array, Array]:
    """Return section 5.2's linear regression on both line-ups' statistics."""
    training_features, test_features = compute_lineup_statistics(split)
    coefficients = np.linalg.lstsq(training_features, get_margin(split[0]))[0]
    return training_features @ coefficients, test_features @ coefficients


def predict_random(split: Split, seed: int) -> tuple[Array, Array]:
    """Return random outcomes, in the training set's proportions of wins, draws and losses."""
    generator, outcomes = np.random.default_rng(seed), np.sign(get_margin(split[0]))
    return generator.choice(outcomes, len(split[0])), generator.choice(outcomes, len(split[1]))


def predict_constant(split: Split, margin: float) -> tuple[Array, Array]:
    """Return the same margin for every row."""
    return np.full(len(split[0]), margin), np.full(len(split[1]), margin)


def compute_lineup_statistics(split: Split) -> tuple[Array, Array]:
    """Return an intercept and the 19 statistics of each line-up, counted on training rows only.

    A training row's statistics exclude that row, whose own points they would otherwise contain.
    """
    training = split[0]
    own_counts = pl.concat(_select_counts(training, side) for side in SIDES)
    totals = own_counts.group_by("lineup").sum()
    prior = own_counts.drop("lineup").sum()
    prior = prior * (PRIOR_SECONDS / prior["seconds"].item())

    def compute_features(rows: pl.DataFrame, is_training: bool) -> Array:
        features = [np.ones((len(rows), 1))]
        for side in SIDES:
            own = _select_counts(rows, side)
            counts = own.select("lineup").join(totals, "lineup", "left", maintain_order="left")
            counts = counts.select(
                pl.col(name).fill_null(0) + prior[name].item() - own[name] * is_training
                for name in prior.columns
            )
            features.append(_convert_to_statistics(counts).to_numpy())
        return np.hstack(features)

    return compute_features(training, True), compute_features(split[1], False)


def _select_counts(rows: pl.DataFrame, side: str) -> pl.DataFrame:
    opponent = SIDES[side == "home"]
    return rows.select(
        lineup=f"{side}_lineup",
        seconds=pl.col("duration_seconds").cast(pl.Float64),
        fouls_drawn=f"{opponent}_fouls",
        blocks_against=f"{opponent}_blocks",
        rebounds=pl.col(f"{side}_offensive_rebounds") + pl.col(f"{side}_defensive_rebounds"),
        **{name: f"{side}_{name}" for name in EVENT_NAMES},
    )


def _convert_to_statistics(counts: pl.DataFrame) -> pl.DataFrame:
    percentages = {
        f"{name}_percentage": (pl.col(f"{name}_made") / pl.col(f"{name}_attempted")).fill_nan(0)
        for name in PERCENTAGE_NAMES
    }
    return counts.select(pl.exclude("seconds") * 60 / pl.col("seconds"), **percentages)


def _encode_lineups(rows: pl.DataFrame, players: pl.Series) -> Lineups:
    agents = 1 + np.arange(len(players))
    agent = list_players(rows).replace_strict(players, agents, default=POOLED_AGENT).to_numpy()
    return Lineups(np.full(2 * len(rows), len(agent) // (2 * len(rows))), agent)
