"""What a report shows."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from optmatch_ml.analytics.catalog import Catalog
from optmatch_ml.analytics.game_analysis import GameAnalysis
from optmatch_ml.analytics.model_quality import bin_calibration, compare_models
from optmatch_ml.analytics.projections import Projection
from optmatch_ml.matches import MemberKind


@dataclass(frozen=True)
class IterationFacts:
    """What the loop did."""

    game_name: str
    iteration: int
    created_at: datetime
    model_name: str
    decision: str
    match_count: int
    new_match_count: int
    is_provisional: bool
    is_pinned: bool
    reference_time: datetime  # rating changes are measured from here
    recent_rejection_count: int  # in the latest ingest


@dataclass(frozen=True)
class ReportContent:
    """The inputs of `render_report`. A frame is empty where the game has no such data."""

    facts: IterationFacts
    analysis: GameAnalysis
    catalog: Catalog
    predictions: pl.DataFrame  # every model's, for the evaluation window
    trend: pl.DataFrame  # iteration, created_at, model, log_loss; `champion` is one of the models
    projections: dict[str, Projection]  # by space
    rating_changes: pl.DataFrame
    drift: pl.DataFrame
    drift_match_counts: tuple[int, int]  # earlier, recent
    rejected: pl.DataFrame  # source_path, match_id, reason; latest first

    @cached_property
    def models(self) -> pl.DataFrame:
        """The result of `compare_models`."""
        return compare_models(self.predictions, self.facts.model_name)

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """The result of `bin_calibration` for the champion."""
        return bin_calibration(self.predictions.filter(model=self.facts.model_name))

    @property
    def vertex_kind(self) -> MemberKind:
        """What the graphs and pairs consist of."""
        return "hero" if self.analysis.layout.has_heroes else "player"

    @cached_property
    def _player_names(self) -> dict[str, str]:
        name = pl.col("name")
        unique_name = (
            pl.when(name.is_unique()).then(name).otherwise(name + " (" + pl.col("id") + ")")
        )
        named = self.catalog.players.drop_nulls("name")
        return dict(named.select("id", unique_name).iter_rows())

    def get_label(self, identifier: str, kind: MemberKind | None = None) -> str:
        """Return the display name of an id, by default a vertex's. A bare number gets its kind."""
        kind = kind or self.vertex_kind
        if kind == "player" and identifier in self._player_names:
            return self._player_names[identifier]
        return f"{kind} {identifier}" if identifier.isdigit() else identifier
