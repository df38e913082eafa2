"""The Dagster instance: the user's own, or one in the data directory."""

import os
from pathlib import Path

import dagster as dg
from filelock import FileLock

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


def open_instance(data_directory: Path) -> dg.DagsterInstance:
    """Return the instance that records the runs of this data directory."""
    return dg.DagsterInstance.from_config(str(prepare_dagster_home(data_directory)))
