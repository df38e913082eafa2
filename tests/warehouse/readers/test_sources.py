import os

import pytest

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import read_batch
from optmatch_warehouse.readers.sources import list_sources
from optmatch_warehouse.settings import LogSettings
from tests.warehouse.readers.samples import CLEAN_LOG, parse_settings


def write_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(name)


def list_names(paths, directory, settings=None):
    sources = list_sources(list(map(str, paths)), settings or LogSettings())
    return [os.path.relpath(source.path, directory) for source in sources]


def test_directory_lists_each_data_file_once(tmp_path):
    root = tmp_path / ".exports"
    data_names = ["_2024.csv", "a [1].csv", "season=1/b.parquet"]
    skipped_names = ["_SUCCESS", ".a.crc", "~$a.xlsx", "_temporary/0/c.csv", "d.csv.part"]
    write_files(root, [*data_names, *skipped_names, "README.txt"])
    assert list_names([root, root / "a [1].csv"], root) == data_names
    assert list_names([root / "d.csv.part"], root) == ["d.csv.part"]
    assert list_names([root / "*.csv"], root) == data_names[:2]


def test_symbolic_links_are_followed(tmp_path):
    write_files(tmp_path, ["data/a.csv", "other/b.csv"])
    (tmp_path / "data/link.csv").symlink_to(tmp_path / "other/b.csv")
    (tmp_path / "current").symlink_to(tmp_path / "data")
    (tmp_path / "data/week").symlink_to(tmp_path / "other")
    (tmp_path / "data/cycle").symlink_to(tmp_path / "data")
    assert list_names([tmp_path / "current"], tmp_path) == [
        "current/a.csv",
        "current/link.csv",
        "current/week/b.csv",
    ]


def test_missing_path_is_named(tmp_path):
    with pytest.raises(OptMatchError, match=r"does not exist: .*absent\.csv"):
        list_sources([str(tmp_path / "absent.csv")], LogSettings())


def test_file_past_the_size_limit_is_not_read(tmp_path):
    write_files(tmp_path, ["large.csv"])
    (source,) = list_sources([str(tmp_path)], parse_settings("limits.max_file_bytes = 8"))
    with pytest.raises(OptMatchError, match="max_file_bytes = 8"):
        source.read_bytes()


def test_joined_files_form_one_deterministic_source(tmp_path):
    settings = parse_settings(
        'mapping = { files = "games*", join = { files = "lineups.csv", on = ["id"] } }'
    )
    write_files(tmp_path, ["2024/games.csv", "2024/lineups.csv", "2024/other.csv"])
    assert list_names([tmp_path], tmp_path, settings) == ["2024", "2024/other.csv"]
    content = list_sources([str(tmp_path)], settings)[0].read_bytes()
    os.utime(tmp_path / "2024/games.csv", (0, 0))
    assert list_sources([str(tmp_path)], settings)[0].read_bytes() == content


@pytest.fixture
def s3_client(monkeypatch):
    import boto3
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    yield boto3.Session().client("s3")
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def test_s3_prefix_with_hive_partitions(s3_client):
    settings = LogSettings()
    s3_client.create_bucket(Bucket="readers")
    for key in ("logs/region=eu/a.csv", "logs/_SUCCESS", "logs-old/b.csv"):
        s3_client.put_object(Bucket="readers", Key=key, Body=CLEAN_LOG.encode())
    (source,) = list_sources(["s3://readers/logs/"], settings)
    assert source.path == "s3://readers/logs/region=eu/a.csv"
    assert (source.size, source.modified_time > 0) == (len(CLEAN_LOG.encode()), True)
    batch = read_batch(source.read_bytes(), source.path, settings)
    assert batch.appearances["region"].to_list() == ["eu"] * 4
    assert [other.path for other in list_sources([source.path], settings)] == [source.path]

    s3_client.put_object(Bucket="readers", Key="logs/late.csv", Body=b"")
    assert len(list_sources(["s3://readers/logs"], settings)) == 2
    with pytest.raises(OptMatchError, match="does not exist"):
        list_sources(["s3://readers/absent"], settings)
