"""The layout of the directory through which an iteration's steps pass their results."""

from contextlib import suppress

from optmatch_assets.game import Game
from optmatch_warehouse.file_io import open_filesystem


def get_refit_uri(work_uri: str) -> str:
    """Return the directory of the model set that is being fitted."""
    return f"{work_uri}/refit"


def get_result_uri(game: Game) -> str:
    """Return the directory of the model set and record that the iteration will register."""
    return f"{game.work_uri}/result"


def clear_work_directory(game: Game) -> None:
    """Delete the intermediate files of the last iteration."""
    filesystem, path = open_filesystem(game.work_uri)
    with suppress(FileNotFoundError):
        filesystem.rm(path, recursive=True)
