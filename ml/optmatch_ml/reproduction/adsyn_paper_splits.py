"""The training and test sets of the AdSyn paper's section 5.1, and of a whole league."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from optmatch_warehouse.schemas import LINEUP_SEPARATOR

SIDES = ("home", "away")
LONG_PAIRING_QUANTILE = 0.75
TRAINING_GAME_FRACTION = 0.8

type Split = tuple[pl.DataFrame, pl.DataFrame]
"""Training rows and test rows, each with the columns of a stints frame."""


def list_players(rows: pl.DataFrame) -> pl.Series:
    """Return the names in each row's home line-up and then its away line-up, row after row."""
    return rows.select(pl.concat_list(map(_split_lineup, SIDES)).explode()).to_series()


def normalize_stints(stints: pl.DataFrame) -> pl.DataFrame:
    """Return the stints in time order, with the names in each line-up sorted."""
    lineups = [_split_lineup(side).list.sort().list.join(LINEUP_SEPARATOR) for side in SIDES]
    return stints.with_columns(lineups).sort("start_time", "match_id", "stint_number")


def aggregate_pairings(stints: pl.DataFrame) -> pl.DataFrame:
    """Return the paper's tuples: one row per pair of line-ups, summed over its normalized stints.

    Both orientations of a pair form one row, so no split can separate them. The row has the
    orientation of the pair's first stint.
    """
    home, away = pl.col("home_lineup"), pl.col("away_lineup")
    is_aligned = home == home.first()
    names = [name.removeprefix("home_") for name in stints.columns if name.startswith("home_")]
    totals = {
        f"{side}_{name}": pl.when(is_aligned)
        .then(f"{side}_{name}")
        .otherwise(f"{opponent}_{name}")
        .sum()
        for side, opponent in (SIDES, SIDES[::-1])
        for name in names
        if name != "lineup"
    }
    return (
        stints.group_by(
            lower=pl.min_horizontal(home, away),
            upper=pl.max_horizontal(home, away),
            maintain_order=True,
        )
        .agg(
            pl.col("start_time", "home_lineup", "away_lineup").first(),
            pl.col("duration_seconds").sum(),
            **totals,
        )
        .drop("lower", "upper")
    )


def select_subset(pairings: pl.DataFrame, player_count: int, row_count: int) -> pl.DataFrame:
    """Return up to `row_count` rows from the longest quarter of `pairings`, among few players.

    The paper does not say how it chose its players. Here, the player in the fewest rows is removed
    until `player_count` remain or too few rows would. No result is consulted.
    """
    duration = pl.col("duration_seconds")
    candidates = pairings.filter(duration >= duration.quantile(LONG_PAIRING_QUANTILE))
    codes = list_players(candidates).rank("dense").to_numpy().reshape(len(candidates), -1)
    is_selected = np.ones(len(candidates), bool)
    while True:
        remaining, counts = np.unique(codes[is_selected], return_counts=True)
        if len(remaining) <= player_count or is_selected.sum() - counts.min() < row_count:
            break
        is_selected &= (codes != remaining[counts.argmin()]).all(axis=1)
    is_longest = duration.rank("ordinal", descending=True) <= row_count
    return candidates.filter(is_selected).filter(is_longest)


def iterate_folds(pairings: pl.DataFrame, fold_count: int, seed: int) -> Iterator[Split]:
    """Yield the splits of a random cross-validation."""
    fold = np.random.default_rng(seed).permutation(len(pairings)) % fold_count
    for index in range(fold_count):
        yield pairings.filter(fold != index), pairings.filter(fold == index)


def split_by_time(stints: pl.DataFrame) -> Split:
    """Return the stints of the earlier games, and those of the last fifth of the games."""
    start_times = stints.unique("match_id")["start_time"].sort()
    is_earlier = pl.col("start_time") < start_times[int(TRAINING_GAME_FRACTION * len(start_times))]
    return stints.filter(is_earlier), stints.filter(~is_earlier)


def _split_lineup(side: str) -> pl.Expr:
    return pl.col(f"{side}_lineup").str.split(LINEUP_SEPARATOR)
