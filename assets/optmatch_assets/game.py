"""Where one game's configuration, tables, models and lock are."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from optmatch_assets.config import GameConfig, load_config
from optmatch_assets.tracking.registry import ModelRegistry
from optmatch_assets.tracking.store import TrackingStore
from optmatch_warehouse.errors import OptMatchError, translate_errors
from optmatch_warehouse.file_io import open_filesystem, read_file, write_file
from optmatch_warehouse.readers.sources import DATA_DIRECTORY_MARKER
from optmatch_warehouse.warehouse import Warehouse

GAME_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

logger = logging.getLogger(__name__)


def resolve_data_directory(data_dir: str | Path | None) -> Path:
    """Return `data_dir`, else `OPTMATCH_DATA_DIR`, else `./optmatch-data`, as an absolute path."""
    directory = data_dir or os.environ.get("OPTMATCH_DATA_DIR") or "optmatch-data"
    return Path(directory).expanduser().resolve()


def resolve_storage_uri(data_directory: Path) -> str:
    """Return `OPTMATCH_STORAGE_URI`, else `data_directory`."""
    return (os.environ.get("OPTMATCH_STORAGE_URI") or str(data_directory)).rstrip("/")


def list_games(data_directory: Path) -> list[str]:
    """Return the games that have a configuration file in `data_directory`, or stored data."""
    names = {path.stem for path in data_directory.glob("games/*.toml")}
    filesystem, root = open_filesystem(f"{resolve_storage_uri(data_directory)}/warehouse")
    with translate_errors(root), suppress(FileNotFoundError):
        names.update(Path(path).name for path in filesystem.ls(root, detail=False))
    return sorted(filter(GAME_NAME_PATTERN.fullmatch, names))


@dataclass(frozen=True)
class Game:
    """One game in one data directory. Creating it reads and writes nothing."""

    data_directory: Path
    name: str
    config_path: Path | None = None

    def __post_init__(self) -> None:
        if not GAME_NAME_PATTERN.fullmatch(self.name):
            raise OptMatchError(
                "game must be at most 64 letters, digits, '_', '.' or '-', "
                f"starting with a letter or digit, got {self.name!r}"
            )

    @property
    def default_config_path(self) -> Path:
        """The file that is read when no other is given."""
        return self.data_directory / "games" / f"{self.name}.toml"

    @cached_property
    def config(self) -> GameConfig:
        """The configuration; the defaults if the game has no file."""
        if self.config_path is None and not self.default_config_path.exists():
            return GameConfig()
        return load_config(self.config_path or self.default_config_path)

    @cached_property
    def storage_uri(self) -> str:
        """The root of the tables, batches and intermediate files."""
        return resolve_storage_uri(self.data_directory)

    @property
    def warehouse_uri(self) -> str:
        """The directory of the game's tables and batches."""
        return f"{self.storage_uri}/warehouse/{self.name}"

    @cached_property
    def warehouse(self) -> Warehouse:
        """The game's tables."""
        return Warehouse(self.warehouse_uri, self.config)

    @cached_property
    def tracking(self) -> TrackingStore:
        """The MLflow store, which all games share."""
        return TrackingStore(self.data_directory, self.storage_uri)

    @cached_property
    def registry(self) -> ModelRegistry:
        """The game's registered model."""
        return ModelRegistry(self.tracking, self.name)

    @property
    def work_uri(self) -> str:
        """The directory through which the steps of the current iteration pass their results."""
        return f"{self.storage_uri}/work/{self.name}"

    @cached_property
    def lock(self) -> FileLock:
        """Held by every operation that writes. It is reentrant within a thread."""
        return FileLock(self.data_directory / "locks" / f"{self.name}.lock", is_singleton=True)

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Wait for other operations on this game to end, and exclude them meanwhile."""
        try:
            self.lock.acquire(blocking=False)
        except Timeout:
            logger.info("Waiting for another operation on the game %r to finish", self.name)
            self.lock.acquire()
        try:
            (self.data_directory / DATA_DIRECTORY_MARKER).touch()
            yield
        finally:
            self.lock.release()

    def read_state[State: BaseModel](self, state_class: type[State]) -> State | None:
        """Return the game's stored instance of `state_class`, if there is one."""
        uri = self._get_state_uri(state_class)
        with translate_errors(uri), suppress(FileNotFoundError):
            return state_class.model_validate_json(read_file(uri))
        return None

    def write_state(self, state: BaseModel) -> None:
        """Replace the game's stored instance of the class of `state`."""
        write_file(self._get_state_uri(type(state)), state.model_dump_json().encode())

    def _get_state_uri(self, state_class: type[BaseModel]) -> str:
        return f"{self.storage_uri}/state/{self.name}/{state_class.__name__}.json"
