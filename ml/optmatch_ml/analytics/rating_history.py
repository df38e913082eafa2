"""Players' ratings over time: one row per player and checkpoint after which they had played."""

from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array
from optmatch_ml.encoding import EncodedLog
from optmatch_ml.model_set import ModelSet

if TYPE_CHECKING:
    from optmatch_ml.skill.model import SkillFilter

HISTORY_NAME = "rating_history"
CHECKPOINT_COUNT = 24
MAX_POINTS_PER_PLAYER = 60


def rate_players(models: ModelSet, codes: Array | None = None) -> pl.DataFrame:
    """Return `player_id, skill, standard_deviation, match_count` now, by default for everyone."""
    ids = models.vocabulary.ids["player_id"]
    codes = np.arange(len(ids)) if codes is None else codes
    skill_filter = cast("SkillFilter", models.components["skill-filter"])
    ratings = skill_filter.rate_players(codes, models.state_time_days)
    return pl.DataFrame(
        {
            "player_id": ids.gather(codes),
            "skill": ratings.skill.astype(np.float64),
            "standard_deviation": ratings.standard_deviation.astype(np.float64),
            "match_count": ratings.match_count.astype(np.int64),
        }
    )


def replay_ratings(models: ModelSet, log: EncodedLog, reference_time: datetime) -> pl.DataFrame:
    """Reset the state of `models`, learn `log`, and return the ratings along the way.

    One checkpoint is the last period that ends by `reference_time`.
    """
    offsets, start_time = log.matches.period_offsets, log.index["start_time"]
    targets = np.linspace(0, len(start_time), CHECKPOINT_COUNT + 1)
    targets = np.append(targets, int((start_time <= reference_time).sum()))
    stops = np.unique(offsets[np.searchsorted(offsets, targets, side="right") - 1])
    models.reset_state()
    snapshots = []
    for start, stop in pairwise(stops.tolist()):
        matches = log.matches.select(slice(start, stop))
        models.update_state(matches)
        if len(codes := np.unique(matches.player[matches.player >= 0])):
            snapshot = rate_players(models, codes)
            snapshots.append(snapshot.with_columns(time=start_time.gather([stop - 1] * len(codes))))
    return pl.concat(snapshots) if snapshots else pl.DataFrame()


def append_ratings(history: pl.DataFrame, ratings: pl.DataFrame, time: datetime) -> pl.DataFrame:
    """Add the `ratings` at `time` of the players whose match count differs from their last row."""
    snapshot = ratings.with_columns(time=pl.lit(time).dt.convert_time_zone("UTC"))
    if history.is_empty() or snapshot.is_empty():
        return snapshot
    # Rows at or after `time` come from matches that were since corrected or deleted.
    history = history.with_columns(pl.col("time").dt.convert_time_zone("UTC"))
    history = history.filter(pl.col("time") < snapshot["time"].first())
    history = history.join(ratings, on="player_id", how="semi", maintain_order="left")
    latest = history.unique("player_id", keep="last")
    changed = snapshot.join(latest, ["player_id", "match_count"], "anti", maintain_order="left")
    age = pl.int_range(pl.len()).reverse().over("player_id")
    return pl.concat([history, changed]).filter(age < MAX_POINTS_PER_PLAYER)


def compute_rating_changes(history: pl.DataFrame, reference_time: datetime) -> pl.DataFrame:
    """Return the players who played both by `reference_time` and after it, largest change first."""
    is_earlier = pl.col("time") <= pl.lit(reference_time).dt.convert_time_zone("UTC")
    earlier, later = (
        history.filter(condition).unique("player_id", keep="last")
        for condition in (is_earlier, ~is_earlier)
    )
    changes = later.join(earlier, on="player_id", suffix="_earlier").select(
        "player_id",
        "skill",
        "standard_deviation",
        earlier_skill="skill_earlier",
        change=pl.col("skill") - pl.col("skill_earlier"),
        new_match_count=pl.col("match_count") - pl.col("match_count_earlier"),
    )
    return changes.sort(-pl.col("change").abs(), "player_id")
