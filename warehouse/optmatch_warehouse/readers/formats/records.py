"""Rows that the readers of API responses and play-by-play build, one match at a time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import itemgetter

import polars as pl

from optmatch_warehouse.readers.match_log import convert_match_log
from optmatch_warehouse.readers.results import PATH_COLUMN, ParsedBatch, Rejection, build_rejected
from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.readers.times import parse_times
from optmatch_warehouse.schemas import STINT_SCHEMA
from optmatch_warehouse.settings import LogSettings

type Row = dict[str, object]


class MatchRejectedError(Exception):
    """A match that its format marks as unusable. The message is the reason."""

    def __init__(self, reason: str, *, is_unplayed: bool = False) -> None:
        super().__init__(reason)
        self.is_unplayed = is_unplayed


@dataclass
class RecordBuffer:
    """The rows of a batch's matches, which are converted to frames once."""

    appearances: list[Row] = field(default_factory=list)
    stints: list[Row] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)

    def add_appearances(self, rows: list[Row], source_path: str) -> None:
        """Append the rows of one match. Their values are parsed like a match log's."""
        self.appearances += [row | {PATH_COLUMN: source_path} for row in rows]

    def convert_rows(self, settings: LogSettings, *, needs_result: bool) -> ParsedBatch:
        """Return the buffered rows as typed frames."""
        batch = ParsedBatch()
        if self.appearances:
            batch = convert_match_log(self.table, settings, {}, needs_result=needs_result)
        if self.stints:
            batch = replace(batch, stints=self._build_stints(settings))
        rejected = pl.concat([build_rejected(self.rejections), batch.rejected])
        return replace(batch, rejected=rejected, ignored_columns=[], formats=sorted(self.formats))

    @cached_property
    def table(self) -> Table:
        """All appearances as text, since an API's types vary between responses."""
        names = dict.fromkeys(chain.from_iterable(self.appearances), pl.String())
        rows = [
            [None if value is None else str(value) for value in map(row.get, names)]
            for row in self.appearances
        ]
        return Table(pl.DataFrame(rows, names, orient="row"), {name: name for name in names})

    def _build_stints(self, settings: LogSettings) -> pl.DataFrame:
        schema = {**STINT_SCHEMA, "start_time": pl.Date()}
        schema |= {name: pl.Float64() for name in self.stints[0] if name not in schema}
        schema["source_path"] = pl.String()
        stints = pl.DataFrame(list(map(itemgetter(*schema), self.stints)), schema, orient="row")
        return stints.with_columns(parse_times(stints["start_time"], settings))
