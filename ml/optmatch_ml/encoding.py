"""Conversion of appearance frames to `Matches`."""

from dataclasses import astuple, dataclass, field, fields, replace
from itertools import accumulate
from typing import Self

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array, compute_offsets
from optmatch_ml.matches import CONTEXT_COLUMNS, MISSING, Layout, Matches, Stints
from optmatch_warehouse.schemas import (
    APPEARANCE_SCHEMA,
    LINEUP_SEPARATOR,
    list_prematch_columns,
    list_statistic_columns,
)

CODED_COLUMNS = ("player_id", "hero", "role", *CONTEXT_COLUMNS)
BLOCK_MATCH_COUNT = 500
"""A day with more than twice this many matches is split into periods of about this size."""
MICROSECONDS_PER_DAY = 86_400_000_000


def detect_side_pairs(appearances: pl.DataFrame) -> tuple[tuple[str, str], ...]:
    """Return the lower-case label pairs that name sides, as opposed to teams or results.

    Side labels meet almost only each other, whereas a team name meets many. A label that nearly
    always wins ("winner") was assigned after the match, so it must not reach a prediction.
    """
    side, won = pl.col("side").str.to_lowercase(), pl.col("won")
    pairs = (
        appearances.select("match_id", side=side, winner=pl.when(won).then(side))
        .group_by("match_id")
        .agg(first=pl.min("side"), second=pl.max("side"), winner=pl.min("winner"))
        .group_by("first", "second")
        .agg(count=pl.len(), win_rate=(pl.col("winner") == pl.col("first")).mean())
    )
    label_counts = dict(
        pairs.unpivot(["first", "second"], index="count")
        .group_by("value")
        .agg(pl.col("count").sum())
        .iter_rows()
    )
    minimum_count = max(10, 0.02 * int(pairs["count"].sum()))
    return tuple(
        (first, second)
        for first, second, count, win_rate in pairs.sort("first", "second").iter_rows()
        if count >= max(minimum_count, 0.9 * max(label_counts[first], label_counts[second]))
        and abs((0.5 if win_rate is None else win_rate) - 0.5) < 0.48
    )


def detect_layout(appearances: pl.DataFrame) -> Layout:
    """Return the layout of `appearances`. A column that holds only nulls counts as absent."""
    present = [column.name for column in appearances if column.null_count() < len(column)]
    return Layout(
        has_players="player_id" in present,
        has_heroes="hero" in present,
        has_scores="score" in present,
        statistic_names=tuple(list_statistic_columns(present)),
        prematch_names=tuple(list_prematch_columns(present)),
        side_pairs=detect_side_pairs(appearances),
    )


def assign_periods(time_days: Array) -> Array:
    """Return the period of each sorted time: its day, or a block within a day with many matches."""
    _, starts, counts = np.unique(np.floor(time_days), return_index=True, return_counts=True)
    # The rank of the first match at each timestamp, so that no timestamp is split.
    rank = np.searchsorted(time_days, time_days) - np.repeat(starts, counts)
    is_split = np.repeat(counts > 2 * BLOCK_MATCH_COUNT, counts)
    is_start = np.diff(np.where(is_split, rank // BLOCK_MATCH_COUNT, 0), prepend=0) != 0
    is_start[starts] = True
    period: Array = np.cumsum(is_start) - 1
    return period


def convert_to_days(start_time: pl.Series) -> Array:
    """Return days since 1970-01-01 on the wall clock of the series' own time zone."""
    local_time = start_time.dt.replace_time_zone(None)
    return np.asarray(local_time.dt.epoch("us").to_numpy() / MICROSECONDS_PER_DAY)


@dataclass(frozen=True)
class EncodedLog:
    """`Matches`, and a frame of their `match_id`, `start_time`, `first_side` and `second_side`."""

    matches: Matches
    index: pl.DataFrame


def concatenate_logs(logs: list[EncodedLog]) -> EncodedLog:
    """Join consecutive logs that one vocabulary encoded in that order."""
    if len(logs) == 1:
        return logs[0]
    parts = [log.matches for log in logs]
    arrays = {
        each.name: np.concatenate([getattr(part, each.name) for part in parts])
        for each in fields(Matches)
        if isinstance(getattr(parts[0], each.name), np.ndarray)
    }
    arrays["team_offsets"] = compute_offsets(np.concatenate([part.team_size for part in parts]))
    arrays["time_days"] = np.maximum.accumulate(arrays["time_days"])
    arrays["period"] = assign_periods(arrays["time_days"])
    stint_parts = [
        astuple(replace(part.stints, match_index=part.stints.match_index + offset))
        for part, offset in zip(parts, accumulate(map(len, parts), initial=0), strict=False)
        if part.stints
    ]
    matches = Matches(
        cardinalities=parts[-1].cardinalities,
        context={
            name: np.concatenate([part.context[name] for part in parts])
            for name in parts[0].context
        },
        stints=Stints(*map(np.concatenate, zip(*stint_parts, strict=True)))
        if stint_parts
        else None,
        **arrays,
    )
    return EncodedLog(matches, pl.concat(log.index for log in logs))


@dataclass
class Vocabulary:
    """The integer code of each id. Codes never change, so model state stays valid as ids arrive."""

    layout: Layout
    ids: dict[str, pl.Series] = field(
        default_factory=lambda: {name: pl.Series(name, [], pl.String) for name in CODED_COLUMNS}
    )

    @classmethod
    def build(cls, appearances: pl.DataFrame) -> Self:
        """Return the vocabulary and layout of `appearances`."""
        vocabulary = cls(detect_layout(appearances))
        vocabulary.extend(appearances)
        return vocabulary

    @property
    def hero_ids(self) -> pl.Series:
        """The id of each hero code; players are their own heroes in a game that has none."""
        return self.ids["hero" if self.layout.has_heroes else "player_id"]

    @property
    def cardinalities(self) -> dict[str, int]:
        """The count of codes per column, including the last, which unseen ids share."""
        return {
            "player": len(self.ids["player_id"]) + 1,
            "hero": len(self.hero_ids) + 1,
            "side_pair": len(self.layout.side_pairs),
        } | {name: len(self.ids[name]) + 1 for name in ("role", *CONTEXT_COLUMNS)}

    def extend(self, appearances: pl.DataFrame) -> None:
        """Give a code to each new id, in order of first appearance."""
        for name in set(CODED_COLUMNS) & set(appearances.columns):
            new_ids = (
                appearances.group_by(name)
                .agg(pl.col("start_time").min())
                .drop_nulls(name)
                .join(self.ids[name].to_frame(), on=name, how="anti")
                .sort("start_time", name)[name]
            )
            self.ids[name] = pl.concat([self.ids[name], new_ids.cast(pl.String)], rechunk=True)

    def encode_ids(self, name: str, values: pl.Series) -> Array:
        """Return the codes of `values` in the column `name`; nulls are `MISSING`."""
        known = self.ids[name]
        if not len(known) or values.null_count() == len(values):
            return np.where(values.is_null().to_numpy(), MISSING, len(known))
        codes = values.replace_strict(known, np.arange(len(known)), default=len(known))
        return np.where(values.is_null().to_numpy(), MISSING, codes.to_numpy())

    def encode_log(
        self, appearances: pl.DataFrame, stints: pl.DataFrame | None = None
    ) -> EncodedLog:
        """Encode two-sided matches in time order. The order of the input rows has no effect."""
        rows = self._sort_rows(appearances)
        teams = rows.select(pl.struct("match_id", "side").rle()).to_series().struct.field("len")
        team_offsets = compute_offsets(teams.to_numpy())
        first, second = rows[team_offsets[:-1:2]], rows[team_offsets[1::2]]
        index = first.select(
            "match_id", "start_time", first_side="side", second_side=second["side"]
        )
        # A daylight-saving change can set the wall clock back by an hour.
        time_days = np.maximum.accumulate(convert_to_days(first["start_time"]))
        player = self.encode_ids("player_id", rows["player_id"])
        result = 0.5 + 0.5 * (first["won"].cast(pl.Float64) - second["won"].cast(pl.Float64))
        matches = Matches(
            cardinalities=self.cardinalities,
            team_offsets=team_offsets,
            time_days=time_days,
            period=assign_periods(time_days),
            age_days=np.zeros(len(index)),
            context={name: self.encode_ids(name, first[name]) for name in CONTEXT_COLUMNS}
            | {"side_pair": self._encode_side_pairs(index)},
            player=player,
            hero=self.encode_ids("hero", rows["hero"]) if self.layout.has_heroes else player,
            role=self.encode_ids("role", rows["role"]),
            party_size=_count_party_members(rows),
            prematch=_stack_columns(rows, self.layout.prematch_names),
            result=result.to_numpy(writable=True),
            score=np.column_stack([first["score"].to_numpy(), second["score"].to_numpy()]),
            statistics=_stack_columns(rows, self.layout.statistic_names),
            stints=None if stints is None else self._encode_stints(stints, index),
        )
        return EncodedLog(matches, index)

    def _sort_rows(self, appearances: pl.DataFrame) -> pl.DataFrame:
        numeric_names = self.layout.prematch_names + self.layout.statistic_names
        dtypes = dict(APPEARANCE_SCHEMA) | dict.fromkeys(numeric_names, pl.Float64())
        dtypes["start_time"] = appearances.schema["start_time"]
        labels = appearances["side"].unique().cast(pl.String).sort()
        # The text order is cheaper, and differs only where the labels' letter case is mixed.
        side_keys = (
            [] if labels.str.to_lowercase().is_sorted() else [pl.col("side").str.to_lowercase()]
        )
        return appearances.select(
            (pl.col(name) if name in appearances.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in dtypes.items()
        ).sort("start_time", "match_id", *side_keys, "side", "player_id", "hero", "role")

    def _encode_side_pairs(self, index: pl.DataFrame) -> Array:
        codes = np.full(len(index), MISSING)
        first_side, second_side = (
            index[name].str.to_lowercase() for name in ("first_side", "second_side")
        )
        for code, (first, second) in enumerate(self.layout.side_pairs):
            is_pair = (first_side == first) & (second_side == second)
            codes[is_pair.to_numpy()] = code
        return codes

    def _encode_stints(self, stints: pl.DataFrame, index: pl.DataFrame) -> Stints | None:
        match_indices = index.select("match_id").with_row_index("match_index")
        stints = stints.join(match_indices, on="match_id").sort("match_index", "stint_number")
        if stints.is_empty():
            return None
        lineups = [
            self.encode_ids("player_id", stints[name].str.split(LINEUP_SEPARATOR).explode())
            for name in ("away_lineup", "home_lineup")  # "away" sorts first, so it is side 0
        ]
        return Stints(
            match_index=stints["match_index"].to_numpy().astype(np.int64),
            player=np.stack([codes.reshape(len(stints), -1) for codes in lineups], axis=1),
            points=stints.select("away_points", "home_points").to_numpy(order="c"),
            duration_seconds=stints["duration_seconds"].to_numpy(writable=True),
        )


def _count_party_members(rows: pl.DataFrame) -> Array:
    if rows["party_id"].null_count() == len(rows):
        return np.ones(len(rows), np.int64)
    size = pl.len().over("match_id", "side", "party_id")
    sizes = rows.select(pl.when(pl.col("party_id").is_null()).then(1).otherwise(size))
    return sizes.to_series().to_numpy().astype(np.int64)


def _stack_columns(rows: pl.DataFrame, names: tuple[str, ...]) -> Array:
    if not names:
        return np.zeros((len(rows), 0), np.float32)
    return rows.select(pl.col(names).cast(pl.Float32)).to_numpy(order="c", writable=True)
