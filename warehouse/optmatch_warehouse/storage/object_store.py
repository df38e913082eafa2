"""Files under one local directory or object-store prefix."""

import io
import os
import posixpath
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from optmatch_warehouse.errors import translate_errors
from optmatch_warehouse.file_io import write_file

# Small enough for min-max statistics to skip most of a large file.
_ROW_GROUP_SIZE = 2**17


class ObjectStore:
    """Reads and writes files by their path relative to `uri`."""

    def __init__(self, uri: str) -> None:
        uri = uri.removeprefix("file://")
        self.is_local = "://" not in uri
        self.uri = str(Path(uri).expanduser().absolute()) if self.is_local else uri.rstrip("/")

    @cached_property
    def _filesystem(self) -> Any:
        import fsspec

        if self.is_local:
            return fsspec.filesystem("file", auto_mkdir=True)
        return fsspec.filesystem(
            self.uri.partition("://")[0], use_listings_cache=False, skip_instance_cache=True
        )

    @property
    def delta_options(self) -> dict[str, str]:
        """Options for deltalake, which alone refuses a plain-HTTP endpoint by default."""
        is_plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        return {"allow_http": "true"} if is_plain_http and not self.is_local else {}

    def get_uri(self, path: str) -> str:
        """Return the absolute location of `path`."""
        return f"{self.uri}/{path}"

    def read_bytes(self, path: str) -> bytes | None:
        """Return the content of `path`, or None if it does not exist."""
        with translate_errors(self.get_uri(path)):
            try:
                return bytes(self._filesystem.cat_file(self.get_uri(path)))
            except FileNotFoundError:
                return None

    def write_bytes(self, path: str, content: bytes) -> None:
        """Write or replace a file atomically."""
        write_file(self.get_uri(path), content)

    def write_frame(self, path: str, frame: pl.DataFrame) -> int:
        """Write `frame` as Parquet without its all-null columns, and return the size in bytes."""
        empty_columns = [column.name for column in frame if 0 < column.null_count() == len(column)]
        output = io.BytesIO()
        frame.drop(empty_columns).write_parquet(
            output, compression="snappy", row_group_size=_ROW_GROUP_SIZE
        )
        content = output.getvalue()
        self.write_bytes(path, content)
        return len(content)

    def scan_frames(self, paths: list[str], schema: pl.Schema) -> pl.LazyFrame:
        """Scan Parquet files as `schema`. A column that a file lacks is null."""
        if not paths:
            return pl.LazyFrame(schema=schema)
        return pl.scan_parquet(
            [self.get_uri(path) for path in paths],
            schema=schema,
            missing_columns="insert",
            extra_columns="ignore",
            hive_partitioning=False,
            glob=False,
        )

    def list_files(self, directory: str) -> set[str]:
        """Return the paths of the files in `directory`."""
        with translate_errors(self.get_uri(directory)):
            names = self._filesystem.find(self.get_uri(directory))
        return {f"{directory}/{posixpath.basename(name)}" for name in names}

    def delete_files(self, paths: list[str]) -> None:
        """Remove files."""
        for path in paths:
            with translate_errors(self.get_uri(path)):
                self._filesystem.rm_file(self.get_uri(path))
