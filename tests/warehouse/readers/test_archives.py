import gzip
import io
import tarfile

import pytest

from tests.warehouse.readers.samples import CLEAN_LOG, build_zip, get_reason, read_content


def test_unreadable_member_is_named_and_the_others_load():
    inner = build_zip({"b.csv.gz": gzip.compress(CLEAN_LOG.replace("kills", "gold").encode())})
    members = {
        "a.csv": CLEAN_LOG,
        "days/broken.csv.gz": gzip.compress(CLEAN_LOG.encode())[:-20],
        "inner.zip": inner,
        "LICENSE": "text",
        "__MACOSX/._a.csv": b"\0",
    }
    batch = read_content(build_zip(members), path="logs.zip")
    assert batch.rejected["source_path"].to_list() == ["logs.zip/days/broken.csv.gz"]
    paths = batch.appearances["source_path"].unique(maintain_order=True).to_list()
    assert paths == ["logs.zip/a.csv", "logs.zip/inner.zip/b.csv.gz"]
    assert batch.appearances.columns[-3:] == ["kills", "gold", "source_path"]


def test_compressed_tar_archive():
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        entry = tarfile.TarInfo("./mode=ranked/a.csv")
        entry.size = len(CLEAN_LOG.encode())
        archive.addfile(entry, io.BytesIO(CLEAN_LOG.encode()))
    appearances = read_content(output.getvalue(), path="a.tgz").appearances
    assert appearances.select("source_path", "mode").row(0) == ("a.tgz/mode=ranked/a.csv", "ranked")


def test_archive_without_data_is_rejected():
    assert "no data file" in get_reason(read_content(build_zip({"README.md": "text"})))


def test_nesting_limit():
    content = CLEAN_LOG.encode()
    for _ in range(4):
        content = gzip.compress(content)
    assert read_content(content).appearances.height == 4
    assert "max_nesting_depth" in get_reason(read_content(gzip.compress(content)))


@pytest.mark.parametrize("compress", [gzip.compress, lambda content: build_zip({"a": content})])
def test_expansion_limits_reject_the_whole_batch(compress):
    content = build_zip({"a.csv": CLEAN_LOG, "b": compress(CLEAN_LOG.encode() * 10)})
    batch = read_content(content, "limits.max_expanded_bytes = 2000")
    assert "max_expanded_bytes" in get_reason(batch)
    assert batch.appearances.is_empty()
    assert "max_expansion_ratio" in get_reason(read_content(compress(bytes(65 * 2**20))))
