"""The readers' entry points: a batch of bytes, a frame, or the fixtures to predict."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import unquote

import polars as pl
import polars.selectors as cs

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.archives import LimitError, extract_members
from optmatch_warehouse.readers.column_names import normalize_name
from optmatch_warehouse.readers.files import Responses, decode_file
from optmatch_warehouse.readers.formats import play_by_play
from optmatch_warehouse.readers.formats.records import RecordBuffer
from optmatch_warehouse.readers.formats.responses import read_response
from optmatch_warehouse.readers.joins import find_unjoined_keys, has_columns, join_tables
from optmatch_warehouse.readers.layouts import collect_built_in_names, convert_table
from optmatch_warehouse.readers.mappings import collect_input_names, explode_records
from optmatch_warehouse.readers.match_log import build_alias_map, list_missing_columns
from optmatch_warehouse.readers.notation import is_plain_notation
from optmatch_warehouse.readers.results import (
    PATH_COLUMN,
    ParsedBatch,
    Rejection,
    build_rejected,
    combine_batches,
    split_batch,
)
from optmatch_warehouse.readers.sources import list_sources, match_file_name
from optmatch_warehouse.readers.tables import Table, build_table
from optmatch_warehouse.readers.text import convert_to_text
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA
from optmatch_warehouse.settings import LogSettings, Mapping

FRAME_PATH = "dataframe.parquet"
"""The path of a batch that was given as a frame."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def serialize_frame(frame: pl.DataFrame) -> bytes:
    """Return the content of the batch `FRAME_PATH`."""
    objects = [convert_to_text(name, pl.Object()) for name in frame.select(cs.object()).columns]
    output = io.BytesIO()
    frame.with_columns(objects).write_parquet(output)
    return output.getvalue()


def read_batch(content: bytes, source_path: str, settings: LogSettings) -> ParsedBatch:
    """Parse one file or archive. What cannot be read is in `rejected`; nothing is raised."""
    return _BatchReader(settings, needs_result=True).read_content(content, source_path)


def read_batches(contents: dict[str, bytes], settings: LogSettings) -> list[ParsedBatch]:
    """Return `read_batch` of each path, apart from all-null columns and the order of rejections.

    A conversion takes milliseconds however few its rows, so batches share one where they can.
    """
    if len(contents) > 1 and (batches := _read_jointly(contents, settings)):
        return batches
    return [read_batch(content, path, settings) for path, content in contents.items()]


def _read_jointly(contents: dict[str, bytes], settings: LogSettings) -> list[ParsedBatch] | None:
    """Return None if one batch could affect how another is converted."""
    if settings.mapping or settings.decimal_separator == ",":
        return None
    reader, member_paths = _BatchReader(settings, needs_result=True), []
    for path, content in contents.items():
        try:
            paths = reader.add_content(content, path)
        except LimitError:
            return None
        if len(paths) != 1 or not reader.has_only_plain_logs():
            return None
        member_paths += paths
    if len(set(member_paths)) < len(member_paths) or not reader.has_plain_notation():
        return None
    batch = reader.convert_files(member_paths[0])
    # An error without a match may belong to any of the files.
    return None if batch.rejected["match_id"].has_nulls() else split_batch(batch, member_paths)


def read_fixtures(source: str | pl.DataFrame, settings: LogSettings) -> pl.DataFrame:
    """Return the appearances of matches to predict, with `won` and `score` null.

    Raises:
        OptMatchError: a file or a match cannot be read.
    """
    if isinstance(source, pl.DataFrame):
        batch = _BatchReader(settings, needs_result=False).read_frame(source)
    else:
        batch = combine_batches(
            [
                _BatchReader(settings, needs_result=False).read_content(
                    file.read_bytes(), file.path
                )
                for file in list_sources([source], settings)
            ]
        )
    if batch.rejected.height:
        path, match_id, reason, _ = batch.rejected.row(0)
        match = f", match {match_id}" if match_id is not None else ""
        others = f" ({batch.rejected.height - 1} more)" if batch.rejected.height > 1 else ""
        raise OptMatchError(f"cannot read {path}{match}: {reason}{others}")
    return batch.appearances


class _BatchReader:
    """Collects the files of one batch, so that files with equal columns are converted together."""

    def __init__(self, settings: LogSettings, *, needs_result: bool) -> None:
        self._settings = settings
        self._needs_result = needs_result
        self._input_names = collect_input_names(settings.mapping) if settings.mapping else set()
        self._groups: dict[object, list[tuple[str, Table]]] = defaultdict(list)
        self._right_tables: list[tuple[str, Table]] = []
        self._known_names = collect_built_in_names() | self._input_names
        self._records = RecordBuffer()
        self._rejections: list[Rejection] = []

    def read_content(self, content: bytes, source_path: str) -> ParsedBatch:
        try:
            self.add_content(content, source_path)
        except LimitError as error:
            return ParsedBatch(rejected=build_rejected([Rejection(source_path, None, str(error))]))
        return self.convert_files(source_path)

    def read_frame(self, frame: pl.DataFrame) -> ParsedBatch:
        with self._reject_on_error(["frame"]):
            self._add_file([build_table(frame)], "frame")
        return self.convert_files("frame")

    def add_content(self, content: bytes, source_path: str) -> list[str]:
        """Decode a file or archive, and return the paths of its files. Raises `LimitError`."""
        paths = []
        for path, member in extract_members(content, source_path, self._settings.limits):
            paths.append(path)
            with self._reject_on_error([path]):
                if isinstance(member, OptMatchError):
                    raise member
                self._add_file(
                    decode_file(member, self._settings.encoding, self._known_names), path
                )
        return paths

    def has_only_plain_logs(self) -> bool:
        """Return whether the files so far need no built-in mapping, and hold no stints."""
        return not self._records.stints and not any(
            list_missing_columns(files[0][1].headers, needs_result=True)
            for files in self._groups.values()
        )

    def has_plain_notation(self) -> bool:
        """Return whether every value reads the same whichever other rows are converted with it."""
        frames = [pl.concat(table.frame for _, table in files) for files in self._groups.values()]
        return all(map(is_plain_notation, [*frames, self._records.table.frame]))

    @contextmanager
    def _reject_on_error(self, paths: list[str]) -> Iterator[None]:
        try:
            yield
        except OptMatchError as error:
            self._rejections += [Rejection(path, None, str(error)) for path in paths]
        # Polars reports a corrupt Parquet file as an OSError or as a panic.
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = f"malformed file: {str(error).partition('\n')[0][:300]}"
            self._rejections += [Rejection(path, None, reason) for path in paths]

    def _add_file(self, contents: list[Table] | Responses, path: str) -> None:
        if isinstance(contents, Responses):
            for document in contents.documents:
                read_response(document, path, self._records)
            return
        for table in contents:
            if set(table.headers) >= set(play_by_play.REQUIRED_COLUMNS):
                aliases = build_alias_map(self._settings.aliases.players)
                play_by_play.read_game(table.frame, path, aliases, self._records)
                continue
            table = self._add_path_columns(table, path)
            mapping = self._settings.mapping
            if mapping and mapping.join and match_file_name(path, mapping.join.files):
                self._right_tables.append((path, table))
                continue
            names = map(normalize_name, table.headers.values())  # shows a repeated column
            key = (
                self._select_mapping(path) is None,
                table.delimiter,
                *names,
                *table.frame.schema.items(),
            )
            self._groups[key].append((path, table))

    def _select_mapping(self, path: str) -> Mapping | None:
        """`mapping.files` selects among log files, so frames and fixtures need not match it."""
        mapping = self._settings.mapping
        is_log_file = self._needs_result and path != FRAME_PATH
        if mapping and is_log_file and not match_file_name(path, mapping.files):
            return None
        return mapping

    def _add_path_columns(self, table: Table, path: str) -> Table:
        """Add the file's path, and the Hive partition values that a layout can use."""
        values: dict[str, str | None] = {}
        for directory in path.split("/")[:-1]:
            key, separator, value = directory.partition("=")
            name = normalize_name(unquote(key)) if separator else ""
            # Other keys, such as year=2024, would be mistaken for statistics.
            if (name in APPEARANCE_SCHEMA or name in self._input_names) and name not in table.frame:
                values[name] = None if value == _HIVE_NULL else unquote(value)
        constants = [
            pl.Series(name, [value], pl.String).new_from_index(0, table.frame.height)
            for name, value in (values | {PATH_COLUMN: path}).items()
        ]
        headers = table.headers | {name: name for name in values}
        return Table(table.frame.hstack(constants), headers, table.delimiter)

    def convert_files(self, source_path: str) -> ParsedBatch:
        if not (self._groups or self._right_tables or self._records.formats or self._rejections):
            self._rejections.append(Rejection(source_path, None, "the archive holds no data file"))
        parts = []
        left_tables: list[Table] = []
        for files in self._groups.values():
            path, table = files[0]
            with self._reject_on_error([path for path, _ in files]):
                table = replace(table, frame=pl.concat(table.frame for _, table in files))
                parts.append(self._convert_table(table, path, left_tables))
        if self._settings.mapping and (join := self._settings.mapping.join):
            for path, table in self._right_tables:
                with self._reject_on_error([path]):
                    if not left_tables:
                        raise OptMatchError(f"no file to join has the columns {', '.join(join.on)}")
                    parts.append(ParsedBatch(rejected=find_unjoined_keys(left_tables, table, join)))
        if self._records.formats:
            with self._reject_on_error([source_path]):
                parts.append(
                    self._records.convert_rows(self._settings, needs_result=self._needs_result)
                )
        if self._rejections:
            parts.append(ParsedBatch(rejected=build_rejected(self._rejections)))
        return combine_batches(parts)

    def _convert_table(self, table: Table, path: str, left_tables: list[Table]) -> ParsedBatch:
        mapping = self._select_mapping(path)
        if mapping and mapping.explode:
            table = explode_records(table, mapping.explode)
        if mapping and mapping.join and self._right_tables and has_columns(table, mapping.join.on):
            left_tables.append(table)
            table = join_tables(table, [right for _, right in self._right_tables], mapping.join)
        return convert_table(table, mapping, self._settings, needs_result=self._needs_result)
