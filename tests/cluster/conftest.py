import os
import tempfile
from pathlib import Path

import pytest

from tests.cluster.services import Deployment

# `make test-cluster` installs the services and sets this variable.
collect_ignore_glob = [] if os.environ.get("OPTMATCH_TEST_CLUSTER") else ["test_*.py"]


@pytest.fixture(scope="session")
def started_deployment():
    with tempfile.TemporaryDirectory(prefix="optmatch-cluster-") as directory:
        root = Path(directory)
        root.chmod(0o711)  # the database may run as another user
        deployment = Deployment(root)
        try:
            deployment.start()
            yield deployment
        finally:
            deployment.stop()


@pytest.fixture(scope="session")
def embedded(started_deployment, tmp_path_factory):
    """The reference: the season's backfill with no service. It runs while the services start."""
    from tests.cluster.season import SEASON, SEASON_LOG, read_tables
    from tests.games import create_client

    client = create_client(tmp_path_factory.mktemp("embedded"))
    client.backfill_logs(SEASON_LOG, season=SEASON)
    return client, read_tables(client)


@pytest.fixture(scope="session")
def ready_deployment(started_deployment, embedded):
    started_deployment.initialize_storage()
    return started_deployment


@pytest.fixture
def deployment(ready_deployment, monkeypatch):
    """The running services, with the environment set to use them."""
    ready_deployment.restore_services()
    for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_S3_"))]:
        monkeypatch.delenv(name)
    for name, value in ready_deployment.variables.items():
        monkeypatch.setenv(name, value)
    return ready_deployment
