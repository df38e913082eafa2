"""A game's registered model: its versions, the `champion` alias, the pin and retention."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.tracking.store import TrackingStore
from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from mlflow.entities.model_registry import RegisteredModel

    from optmatch_ml.champion import Champion

CHAMPION_ALIAS = "champion"
PIN_TAG = "pinned"
PRUNED_TAG = "pruned"
MODEL_PATH = "model"
"""The MLflow model, within its run's artifacts."""
FILES_PATH = "artifacts/files"
"""The model set and its record, within the MLflow model."""
RETENTION_SEARCH_COUNT = 100
CACHED_VERSION_COUNT = 8


@dataclass(frozen=True)
class Version:
    """One registered version."""

    number: int
    source: str  # the URI of its MLflow model
    run_id: str


@dataclass(frozen=True)
class ModelRegistry:
    """The registered model `name` in `store`."""

    store: TrackingStore
    name: str

    def format_version(self, number: int) -> str:
        """Return the name of a version, such as `default/7`."""
        return f"{self.name}/{number}"

    def find_champion(self) -> Version | None:
        """Return the version that has the `champion` alias, if any."""
        if self.store.external_uri is None:
            rows = self.store.query_embedded(
                "SELECT version, source, run_id FROM model_versions "
                "JOIN registered_model_aliases USING (name, version) WHERE name = ? AND alias = ?",
                self.name,
                CHAMPION_ALIAS,
            )
            return Version(*rows[0]) if rows else None
        model = self._find_model()
        if model is None or CHAMPION_ALIAS not in model.aliases:
            return None
        return self.get_version(int(model.aliases[CHAMPION_ALIAS]))

    def get_champion(self) -> Version:
        """Return the version that has the `champion` alias. Raises `OptMatchError` if none has."""
        if (version := self.find_champion()) is None:
            location = (
                "MLFLOW_TRACKING_URI" if self.store.external_uri else self.store.data_directory
            )
            raise OptMatchError(
                f"the game {self.name!r} has no trained model in {location}; "
                "train one with `optmatch run PATH`"
            )
        return version

    def get_latest_number(self) -> int:
        """Return the highest version number, or 0 if there is no version."""
        if self.store.external_uri is None:
            statement = "SELECT coalesce(max(version), 0) FROM model_versions WHERE name = ?"
            return (
                int(rows[0][0]) if (rows := self.store.query_embedded(statement, self.name)) else 0
            )
        return max((version.number for version in self.list_retained_versions()), default=0)

    def list_retained_versions(self) -> list[Version]:
        """Return the most recent versions whose files are not pruned, newest first."""
        versions = self.store.client.search_model_versions(
            f"name = '{self.name}'", RETENTION_SEARCH_COUNT, ["version_number DESC"]
        )
        return [
            Version(int(version.version), str(version.source), str(version.run_id))
            for version in versions
            if PRUNED_TAG not in version.tags
        ]

    def fetch_files(self, version: Version) -> Path:
        """Return a local directory with the version's model set and record."""
        if version.source.startswith("file:"):
            return Path.from_uri(version.source) / FILES_PATH
        cache_directory = self._get_cache_directory(version)
        if not cache_directory.exists():
            with FileLock(self.store.data_directory / "locks" / f".{self.name}.cache.lock"):
                if not cache_directory.exists():  # another process may have finished first
                    self._download_files(version, cache_directory)
        return cache_directory

    def has_files(self, version: Version) -> bool:
        """Return whether the version's files still exist."""
        try:
            return (self.fetch_files(version) / IterationRecord.file_name).exists()
        except FileNotFoundError:
            return False

    def read_record(self, version: Version) -> IterationRecord:
        """Return the record of the iteration that registered `version`."""
        try:
            return IterationRecord.read(str(self.fetch_files(version)))
        except FileNotFoundError:
            raise OptMatchError(
                f"the files of {self.name}/{version.number} are missing or were pruned; assign the "
                f"alias {CHAMPION_ALIAS!r} to a recent version, or run with --full-refresh"
            ) from None

    def load_champion(self, version: Version) -> Champion:
        """Return the servable form of `version`."""
        from optmatch_ml.champion import Champion

        model_name = self.read_record(version).model_name
        directory = str(self.fetch_files(version))
        return Champion.load(directory, model_name, self.format_version(version.number))

    def register_version(
        self, run_id: str, model_directory: Path, description: str, tags: dict[str, str]
    ) -> int:
        """Upload an MLflow model to its run, register it, and return its version number."""
        client = self.store.client
        if registered := client.search_model_versions(
            f"name = '{self.name}' AND run_id = '{run_id}'"
        ):
            return int(registered[0].version)  # by an earlier attempt of the same step
        client.log_artifacts(run_id, str(model_directory), MODEL_PATH)
        if self._find_model() is None:
            summary = f"Predicts the matches of {self.name}. The alias `champion` is in service."
            client.create_registered_model(self.name, description=summary)
        source = f"{client.get_run(run_id).info.artifact_uri}/{MODEL_PATH}"
        version = client.create_model_version(
            self.name, source, run_id, tags, description=description
        )
        return int(version.version)

    def set_champion(self, number: int) -> None:
        """Move the `champion` alias to the version `number`."""
        self.store.client.set_registered_model_alias(self.name, CHAMPION_ALIAS, str(number))

    def clear_champion(self) -> None:
        """Remove the alias and the pin, so that the next iteration starts from nothing."""
        if self.find_champion():
            self.unpin()
            self.store.client.delete_registered_model_alias(self.name, CHAMPION_ALIAS)

    def is_pinned(self) -> bool:
        """Return whether a rollback has stopped iterations from moving the alias."""
        if self.store.external_uri is None:
            statement = "SELECT 1 FROM registered_model_tags WHERE name = ? AND key = ?"
            return bool(self.store.query_embedded(statement, self.name, PIN_TAG))
        return (model := self._find_model()) is not None and PIN_TAG in model.tags

    def roll_back(self) -> int:
        """Restore and pin the champion's predecessor, and return its number."""
        champion = self.get_champion()
        number = self.read_record(champion).previous_version
        if number is None:
            raise OptMatchError(f"{self.name}/{champion.number} has no predecessor to restore")
        if PRUNED_TAG in self.store.client.get_model_version(self.name, str(number)).tags:
            raise OptMatchError(f"{self.name}/{number} was pruned by retention.model_version_count")
        self.store.client.set_registered_model_tag(self.name, PIN_TAG, "true")
        self.set_champion(number)
        return number

    def unpin(self) -> None:
        """Let iterations move the alias again."""
        if self.is_pinned():
            self.store.client.delete_registered_model_tag(self.name, PIN_TAG)

    def prune_versions(self, retained_count: int) -> list[IterationRecord]:
        """Delete the files of old versions; return the champion's and its predecessor's records."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        champion = self.get_champion()
        protected = [champion]
        if (previous := self.read_record(champion).previous_version) is not None:
            protected.append(self.get_version(previous))
        versions = self.list_retained_versions()
        for version in versions[retained_count:]:
            if version not in protected:
                tag = (PRUNED_TAG, "true")
                self.store.client.set_model_version_tag(self.name, str(version.number), *tag)
                repository = get_artifact_repository(version.source, tracking_uri=self.store.uri)
                repository.delete_artifacts(FILES_PATH)
                shutil.rmtree(self._get_cache_directory(version), ignore_errors=True)
        return [self.read_record(each) for each in protected if each in (champion, *versions)]

    def get_version(self, number: int) -> Version:
        """Return the version `number`."""
        version = self.store.client.get_model_version(self.name, str(number))
        return Version(number, str(version.source), str(version.run_id))

    def _find_model(self) -> RegisteredModel | None:
        from mlflow.exceptions import MlflowException

        try:
            return self.store.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def _download_files(self, version: Version, cache_directory: Path) -> None:
        from mlflow.artifacts import download_artifacts, list_artifacts

        uri, root = f"{version.source}/{FILES_PATH}", cache_directory.parent
        if not list_artifacts(uri, tracking_uri=self.store.uri):
            raise FileNotFoundError(uri)
        root.mkdir(parents=True, exist_ok=True)
        # Retention runs only where the models are trained, not on a host that serves them.
        cached = sorted(root.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True)
        for evicted in cached[CACHED_VERSION_COUNT - 1 :]:
            shutil.rmtree(evicted, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=root) as directory:
            downloaded = download_artifacts(uri, dst_path=directory, tracking_uri=self.store.uri)
            Path(downloaded).rename(cache_directory)

    def _get_cache_directory(self, version: Version) -> Path:
        digest = hashlib.sha256(version.source.encode()).hexdigest()[:16]
        return self.store.data_directory / "cache" / self.name / digest
