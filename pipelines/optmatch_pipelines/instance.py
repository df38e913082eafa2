"""The Dagster instance: the user's own, or one in the data directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from dagster._core.instance import InstanceRef
from dagster._core.instance.config import dagster_instance_config
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from optmatch_pipelines.event_log import PooledEventLogStorage
from optmatch_warehouse.errors import OptMatchError

STORAGE_KEYS = {"storage", "event_log_storage", "instance_class"}
DEFAULT_INSTANCE_CONFIG = """\
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2  # across all games; further scheduled runs wait in the queue
"""


def prepare_dagster_home(data_directory: Path) -> Path:
    """Return `DAGSTER_HOME` if it is set, else the embedded home, creating it if necessary."""
    if external_home := os.environ.get("DAGSTER_HOME"):
        return Path(external_home).expanduser()
    home = data_directory / "dagster"
    with FileLock(data_directory / "locks" / ".dagster.lock"):
        if not home.exists():
            # An interrupted creation leaves SQLite files that Dagster cannot open.
            partial_home = data_directory / f"dagster.{os.urandom(4).hex()}.partial"
            partial_home.mkdir()
            (partial_home / "dagster.yaml").write_text(DEFAULT_INSTANCE_CONFIG, "utf-8")
            with dg.DagsterInstance.from_config(str(partial_home)) as instance:
                instance.get_runs(limit=1)
            partial_home.rename(home)
    return home


@contextmanager
def open_instance(data_directory: Path) -> Iterator[dg.DagsterInstance]:
    """Yield the instance that records the runs of this data directory."""
    home = prepare_dagster_home(data_directory)
    overrides = {}
    if not STORAGE_KEYS & dagster_instance_config(str(home))[0].keys():
        overrides["event_log_storage"] = {
            "module": PooledEventLogStorage.__module__,
            "class": PooledEventLogStorage.__name__,
            "config": {"base_dir": str(home / "history" / "runs")},
        }
    try:
        reference = InstanceRef.from_dir(str(home), overrides=overrides)
        with dg.DagsterInstance.from_ref(reference) as instance:
            yield instance
    except Exception as error:
        # dagster-postgres wraps the error of its last connection attempt.
        if not isinstance(database_error := error.__cause__, OperationalError):
            raise
        cause = str(database_error.orig).partition("\n")[0]
        raise OptMatchError(
            f"cannot connect to Dagster's database; repeat the command when it is up: {cause}"
        ) from error
