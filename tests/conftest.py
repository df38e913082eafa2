import os

import pytest
from hypothesis import settings

# Tests run in parallel processes, so further threads only compete for the same cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
for variable in ("DAGSTER_HOME", "MLFLOW_TRACKING_URI", "OPTMATCH_DATA_DIR"):
    os.environ.pop(variable, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def trained_template(tmp_path_factory):
    """A game after one iteration with few models. Tests that modify it use `trained`."""
    from tests.games import TRAINED_DAY_COUNT, create_client, select_days

    client = create_client(tmp_path_factory.mktemp("trained"))
    client.run_pipeline(select_days(0, TRAINED_DAY_COUNT))
    return client


@pytest.fixture
def trained(trained_template, tmp_path):
    from tests.games import copy_client

    return copy_client(trained_template, tmp_path / "data")
