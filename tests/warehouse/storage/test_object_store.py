import os

import boto3
import pytest
from moto.server import ThreadedMotoServer

from tests.warehouse.storage.logs import Game, assert_same_tables, build_matches


@pytest.fixture
def bucket_uri(monkeypatch):
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    boto3.Session().client("s3").create_bucket(Bucket="warehouse")
    yield "s3://warehouse/games/default"
    server.stop()


def test_s3_tables_equal_local_ones(tmp_path, bucket_uri, clean_game):
    game = Game(tmp_path, bucket_uri)
    for target in (game, clean_game):
        target.ingest_rows(build_matches([0, 40]), "first")
        target.ingest_rows(build_matches([1, 40], kills=1), "second")
        target.warehouse.delete_matches(["m0"])
        target.replay_batches()
        target.warehouse.prune_versions({}, retention_days=0)
    assert game.list_match_ids() == ["m1", "m40"]
    assert_same_tables(game, clean_game)
