"""The inputs of a staging command: files, a data frame, or the retained batches."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.sources import list_sources
from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.storage.ledger import Ledger, get_batch_path

_FRAME_PATH = "dataframe.parquet"


@dataclass(frozen=True)
class BatchSource:
    """A batch to stage. A retained one has its `batch_id`, and is read only if it is parsed."""

    path: str
    read_bytes: Callable[[], bytes]
    batch_id: str | None = None
    is_named: bool = False
    """Whether the user named this file, not a directory. Overwriting then undoes its deletion."""


def list_batch_sources(
    sources: Sequence[str] | pl.DataFrame, settings: LogSettings
) -> list[BatchSource]:
    """Return the batches under some paths, or a frame as one Parquet batch."""
    if isinstance(sources, pl.DataFrame):
        output = io.BytesIO()
        sources.write_parquet(output)
        return [BatchSource(_FRAME_PATH, output.getvalue, is_named=True)]
    named_paths = {*sources, *(str(Path(path).absolute()) for path in sources)}
    return [
        BatchSource(
            # A file name need not be valid UTF-8, but a table's text must be.
            source.path.encode(errors="backslashreplace").decode(),
            source.read_bytes,
            is_named=source.path in named_paths,
        )
        for source in list_sources(sources, settings)
    ]


def list_retained_sources(ledger: Ledger) -> list[BatchSource]:
    """Return the batches that were ingested and not deleted, in their original order."""
    batches = ledger.read_catalog("loads").select("batch_id", "batch_path")
    return [
        BatchSource(path, partial(_read_retained_batch, ledger, batch_id), batch_id)
        for batch_id, path in batches.unique(maintain_order=True).iter_rows()
    ]


def _read_retained_batch(ledger: Ledger, batch_id: str) -> bytes:
    path = get_batch_path(batch_id)
    content = ledger.store.read_bytes(path)
    if content is None:
        raise OptMatchError(f"the retained batch {ledger.store.get_uri(path)} is missing")
    return content
