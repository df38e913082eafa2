"""The inputs of a staging command: files, a data frame, or the retained batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import FRAME_PATH, serialize_frame
from optmatch_warehouse.readers.sources import Source, list_sources
from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.storage.ledger import Ledger, get_batch_path


@dataclass(frozen=True)
class BatchSource:
    """A batch to stage. A retained one has its `batch_id`, and is read only if it is parsed."""

    path: str
    read_bytes: Callable[[], bytes]
    batch_id: str | None = None
    is_named: bool = False
    """Whether the user named this file, not a directory. Overwriting then undoes its deletion."""


def list_batch_sources(
    sources: Sequence[str | Source] | pl.DataFrame, settings: LogSettings
) -> list[BatchSource]:
    """Return the batches of some paths or listed files, or a frame as one Parquet batch."""
    if isinstance(sources, pl.DataFrame):
        return [BatchSource(FRAME_PATH, partial(serialize_frame, sources), is_named=True)]
    paths = [source for source in sources if isinstance(source, str)]
    listed = [source for source in sources if isinstance(source, Source)]
    named_paths = {*paths, *(str(Path(path).absolute()) for path in paths)}
    return [
        BatchSource(
            # A file name need not be valid UTF-8, but a table's text must be.
            source.path.encode(errors="backslashreplace").decode(),
            source.read_bytes,
            is_named=source.path in named_paths,
        )
        for source in listed + list_sources(paths, settings)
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
