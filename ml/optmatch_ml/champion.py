"""The model that serves predictions, and the frame interface to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from optmatch_ml.encoding import MICROSECONDS_PER_DAY, EncodedLog
from optmatch_ml.matches import Layout
from optmatch_ml.model_set import ModelSet
from optmatch_ml.persistence import load_model_set
from optmatch_warehouse.errors import OptMatchError

MAX_SIDE_SIZE = 1_000


@dataclass(frozen=True)
class Champion:
    """One registered version: its model set, and the member that serves by default."""

    models: ModelSet
    model_name: str
    version: str  # "GAME/NUMBER"

    @classmethod
    def load(cls, uri: str, model_name: str, version: str) -> Self:
        """Read the model set in the directory `uri`."""
        return cls(load_model_set(uri), model_name, version)

    @property
    def state_time(self) -> pl.Expr:
        """The time of the last learned match, on the game's clock."""
        microseconds = round(self.models.state_time_days * MICROSECONDS_PER_DAY)
        return pl.from_epoch(pl.lit(microseconds), "us")

    def encode_fixtures(self, fixtures: pl.DataFrame) -> EncodedLog:
        """Validate and encode a match log that needs no results. Raises `OptMatchError`."""
        _validate_fixtures(fixtures, self.models.vocabulary.layout)
        # A fixture with no time is taken to start just after the last learned match.
        state_time = self.state_time
        start_time = pl.col("start_time").dt.replace_time_zone(None).min().over("match_id")
        if "start_time" in fixtures.columns:
            state_time = start_time.fill_null(state_time)
        return self.models.vocabulary.encode_log(fixtures.with_columns(start_time=state_time))

    def predict_matches(
        self, fixtures: pl.DataFrame, model_name: str | None = None
    ) -> pl.DataFrame:
        """Return one row per side, in the order of `fixtures`."""
        model_name = model_name or self.model_name
        if model_name not in self.models.model_names:
            raise OptMatchError(
                f"unknown model {model_name!r}; expected one of {self.models.model_names}"
            )
        log = self.encode_fixtures(fixtures)
        outcomes = self.models.predict_outcomes(log.matches, [model_name])[model_name]
        sides = [
            ("first_side", outcomes.win_probability, outcomes.margin),
            ("second_side", outcomes.loss_probability, 0.0 - outcomes.margin),
        ]
        predictions = pl.concat(
            log.index.select(
                "match_id",
                side=side,
                win_probability=probability,
                expected_margin=margin,
                draw_probability=outcomes.draw_probability,
                logit_uncertainty=np.sqrt(outcomes.logit_variance, dtype=np.float64),
                margin_uncertainty=np.sqrt(outcomes.margin_variance),
            )
            for side, probability, margin in sides
        ).fill_nan(None)
        keys = fixtures.select("match_id", "side").unique(maintain_order=True)
        return keys.join(predictions, on=["match_id", "side"], maintain_order="left")


def _validate_fixtures(fixtures: pl.DataFrame, layout: Layout) -> None:
    if fixtures.is_empty():
        raise OptMatchError("the input holds no matches")
    for name in ("match_id", "side"):
        if name not in fixtures.columns or fixtures[name].has_nulls():
            raise OptMatchError(f"every row needs a value in the column {name!r}")
    identities = ["player_id"] * layout.has_players + ["hero"] * layout.has_heroes
    present = [name for name in identities if name in fixtures and fixtures[name].count()]
    if not present:
        raise OptMatchError(f"this game's model needs values in one of the columns {identities}")
    player_id = pl.col("player_id") if "player_id" in present else pl.lit(None, pl.String)
    problems = {
        "does not have exactly 2 sides": pl.col("side").n_unique() != 2,
        "lists a player_id twice": pl.col("player_id").drop_nulls().is_duplicated().any(),
        f"has more than {2 * MAX_SIDE_SIZE} rows": pl.len() > 2 * MAX_SIDE_SIZE,
    }
    flags = (
        fixtures.select("match_id", "side", player_id=player_id)
        .group_by("match_id", maintain_order=True)
        .agg(**problems)
    )
    for problem in problems:
        if len(invalid := flags.filter(flags[problem])):
            raise OptMatchError(f"match_id {invalid['match_id'][0]!r} {problem}")
