"""The MLflow store: the user's own, or SQLite in the data directory."""

import logging
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from filelock import FileLock

from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_UI_URL = "http://127.0.0.1:5000"
DESCRIPTION_TAG = "mlflow.note.content"
SQLITE_TIMEOUT_SECONDS = 60
LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class TrackingStore:
    """Opens MLflow for one data directory, without touching MLflow's global state."""

    data_directory: Path
    storage_uri: str

    @cached_property
    def external_uri(self) -> str | None:
        """The store that the environment names, if any."""
        return os.environ.get("MLFLOW_TRACKING_URI") or None

    @property
    def database_path(self) -> Path:
        """The embedded store's file."""
        return self.data_directory / "mlflow.db"

    @property
    def uri(self) -> str:
        """The tracking and registry URI. It may hold credentials, so it is never logged."""
        return self.external_uri or f"sqlite:///{quote(self.database_path.as_posix(), '/: ')}"

    @property
    def is_server(self) -> bool:
        """Whether the store is an MLflow server, which decides itself where artifacts go."""
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def artifact_root(self) -> str:
        """The parent of the artifact directories of experiments that are created here."""
        root = f"{self.storage_uri}/artifacts"
        return root if "://" in root else Path(root).as_uri()

    @cached_property
    def client(self) -> MlflowClient:
        """The client; its first use creates the embedded store."""
        from mlflow import MlflowClient

        if self.uri.startswith("postgresql"):
            self._check_connection()
            # It logs a traceback for each database error, and then raises that error too.
            logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
        # Two processes that create one SQLite store at the same time both fail.
        with FileLock(self.data_directory / "locks" / ".mlflow.lock"):
            if self.external_uri is None:
                self._create_database()
                self._relocate_artifacts()
            return MlflowClient(self.uri, self.uri)

    def query_embedded(self, statement: str, *parameters: str) -> list[Any]:
        """Read the embedded store directly, which takes 1 ms where importing MLflow takes 2 s."""
        if not self.database_path.exists():
            return []
        self._relocate_artifacts()
        with closing(self._connect()) as connection:
            return connection.execute(statement, parameters).fetchall()

    def ensure_experiment(self, name: str, description: str) -> str:
        """Return the id of the experiment `name`, creating or restoring it if necessary."""
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            location = None if self.is_server else f"{self.artifact_root}/{name}"
            return self.client.create_experiment(name, location, {DESCRIPTION_TAG: description})
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def build_run_url(self, experiment_id: str, run_id: str, tab: str = "") -> str:
        """Return the address of a run's page. `tab` is a path such as `/artifacts`."""
        base_url = DEFAULT_UI_URL
        if self.uri.startswith("http"):
            scheme, _, address = self.uri.partition("://")
            base_url = f"{scheme}://{address.rpartition('@')[2]}"  # without credentials
        base_url = os.environ.get("OPTMATCH_MLFLOW_URL", base_url).rstrip("/")
        # Without the parameter, MLflow opens its pages for language models, which hide the metrics.
        route = f"experiments/{experiment_id}/runs/{run_id}{tab}?workflowType=machine_learning"
        return f"{base_url}/#/{route}"

    def _check_connection(self) -> None:
        """Fail at once if the database is down. MLflow would retry for 100 s in each step."""
        import sqlalchemy

        try:
            sqlalchemy.create_engine(self.uri, poolclass=sqlalchemy.NullPool).connect().close()
        except ModuleNotFoundError as error:
            raise OptMatchError(
                f"MLFLOW_TRACKING_URI needs the driver {error.name}; install the package's "
                "`cluster` extra, and use the scheme postgresql+psycopg2://"
            ) from None
        except sqlalchemy.exc.OperationalError as error:
            cause = str(error.orig).partition("\n")[0]
            raise OptMatchError(f"cannot connect to MLFLOW_TRACKING_URI: {cause}") from error

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.database_path, timeout=SQLITE_TIMEOUT_SECONDS)

    def _create_database(self) -> None:
        """Create the store under another name, since an interrupted migration cannot resume."""
        if self.database_path.exists():
            return
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        partial_name = f"mlflow.db.{os.urandom(4).hex()}.partial"
        for abandoned in self.data_directory.glob("mlflow.db.*.partial*"):
            abandoned.unlink()
        uri = self.uri.removesuffix(self.database_path.name) + partial_name
        SqlAlchemyStore(uri, self.artifact_root).engine.dispose()
        self.database_path.with_name(partial_name).rename(self.database_path)

    def _relocate_artifacts(self) -> None:
        """Rewrite MLflow's absolute paths after the data directory was moved or copied."""
        with closing(self._connect()) as connection, connection:
            default_location = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
            previous_root = connection.execute(default_location).fetchone()[0].removesuffix("/0")
            is_local = all(root.startswith("file:") for root in (previous_root, self.artifact_root))
            if previous_root == self.artifact_root or not is_local:
                return
            for table, column in LOCATION_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)",
                    (f"{previous_root}/", f"{self.artifact_root}/"),
                )
