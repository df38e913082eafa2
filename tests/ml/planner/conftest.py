import pytest

from optmatch_ml.planner.planning import Planner
from optmatch_ml.planner.settings import QueueSettings
from tests.ml.planner.queues import train_champion


@pytest.fixture(scope="session")
def planner():
    return Planner(train_champion(), QueueSettings())
