"""The files of a game's configured `source` that are not loaded yet."""

import time
from contextlib import suppress

from optmatch_assets.game import Game
from optmatch_assets.staging import UnreadableInputError, stage_sources
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.sources import Source, list_sources
from optmatch_warehouse.schemas import StrictModel
from optmatch_warehouse.storage.summaries import IngestSummary


class LoadedFiles(StrictModel):
    """Files that were staged, so that a nightly scan need not read and hash them again."""

    parsing_hash: str
    signatures: dict[str, tuple[int, float]]
    unopened_paths: set[str]


def list_changed_files(game: Game) -> list[Source]:
    """Return the files of the source that are new or changed, or that can now be opened."""
    if game.config.source is None:
        return []
    loaded = _read_loaded_files(game)
    return [
        source
        for source in list_sources([game.config.source], game.config)
        if loaded.signatures.get(source.path) != source.signature
        or (source.path in loaded.unopened_paths and _can_open(source))
    ]


def select_settled_files(game: Game, files: list[Source]) -> list[Source]:
    """Return the files that were not modified in the last `schedule.settle_seconds`."""
    threshold = time.time() - game.config.schedule.settle_seconds
    return [file for file in files if file.modified_time <= threshold]


def stage_files(game: Game, files: list[Source]) -> IngestSummary:
    """Stage files of the source, and record them. An unreadable one fails only its first run."""
    try:
        summary = stage_sources(game, files)
    except UnreadableInputError:
        _record_signatures(game, files)
        raise
    _record_signatures(game, files)
    return summary


def _read_loaded_files(game: Game) -> LoadedFiles:
    """Under other parsing settings no file counts as loaded, since a rejected one may now load."""
    loaded, parsing_hash = game.read_state(LoadedFiles), game.config.compute_parsing_hash()
    if loaded and loaded.parsing_hash == parsing_hash:
        return loaded
    return LoadedFiles(parsing_hash=parsing_hash, signatures={}, unopened_paths=set())


def _can_open(source: Source) -> bool:
    with suppress(OptMatchError):
        source.read_bytes()
        return True
    return False


def _record_signatures(game: Game, files: list[Source]) -> None:
    loaded, rejected = _read_loaded_files(game), game.warehouse.read_table("rejected_records")
    changes = {
        "signatures": loaded.signatures | {file.path: file.signature for file in files},
        "unopened_paths": set(rejected["source_path"].filter(rejected["batch_id"].is_null())),
    }
    game.write_state(loaded.model_copy(update=changes))
