"""The files of a game's configured `source` that are not loaded yet."""

import time

from optmatch_assets.game import Game
from optmatch_assets.staging import UnreadableInputError, stage_sources
from optmatch_warehouse.readers.sources import list_sources
from optmatch_warehouse.schemas import StrictModel
from optmatch_warehouse.storage.summaries import IngestSummary

type Signatures = dict[str, tuple[int, float]]
"""The size and modification time of each path."""


class LoadedFiles(StrictModel):
    """Files that were staged, so that a nightly scan need not read and hash them again."""

    signatures: Signatures


def list_changed_files(game: Game) -> Signatures:
    """Return the files of the source that are new, or have changed since they were staged."""
    if game.config.source is None:
        return {}
    loaded = game.read_state(LoadedFiles) or LoadedFiles(signatures={})
    return {
        source.path: (source.size, source.modified_time)
        for source in list_sources([game.config.source], game.config)
        if loaded.signatures.get(source.path) != (source.size, source.modified_time)
    }


def select_settled_files(game: Game, files: Signatures) -> Signatures:
    """Return the files that were not modified in the last `schedule.settle_seconds`."""
    threshold = time.time() - game.config.schedule.settle_seconds
    return {path: signature for path, signature in files.items() if signature[1] <= threshold}


def stage_files(game: Game, files: Signatures) -> IngestSummary:
    """Stage files of the source, and remember them. An unreadable one fails only its first run."""
    try:
        summary = stage_sources(game, list(files))
    except UnreadableInputError:
        _remember_files(game, files)
        raise
    _remember_files(game, files)
    return summary


def _remember_files(game: Game, files: Signatures) -> None:
    loaded = game.read_state(LoadedFiles) or LoadedFiles(signatures={})
    game.write_state(LoadedFiles(signatures=loaded.signatures | files))
