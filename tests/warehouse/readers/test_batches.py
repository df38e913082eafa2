import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optmatch_warehouse.readers import layouts
from optmatch_warehouse.readers.batches import read_batch, read_batches
from optmatch_warehouse.settings import LogSettings
from tests.shared_data import DATA_DIRECTORY, requires_real_data

# Each column's first pair of values is plain; the others depend on the rest of their column.
NOTATIONS = {
    "start_time": [
        ("2024-03-01 10:00",) * 2,
        ("1709287200",) * 2,
        ("01/02/2024",) * 2,
        ("13/02/2024",) * 2,
        ("", ""),
    ],
    "player_id": [("a", "b"), ("7.0", "8.0"), ("7.0", "b")],
    "won": [("W", "L"), ("T", "F"), ("1", "maybe")],
    "kills": [
        ("1.234", "2"),
        ("1,5", "2"),
        ("1,234", "2"),
        ("n/a", "3"),
        ("many", "few"),
        ("", ""),
    ],
}


def build_file(index, choices):
    values = [NOTATIONS[name][choices.get(name, 0) % len(NOTATIONS[name])] for name in NOTATIONS]
    rows = [
        ";".join([f"m{index}", side, *(pair[position] for pair in values)])
        for position, side in enumerate(("home", "away"))
    ]
    return "\n".join([";".join(["match_id", "side", *NOTATIONS]), *rows]).encode()


def describe_batch(batch):
    rows = [
        {name: value for name, value in row.items() if value is not None}
        for row in batch.appearances.iter_rows(named=True)
    ]
    return rows, sorted(batch.rejected.rows(), key=str)


def assert_same_as_separate_reads(contents):
    expected = [read_batch(content, path, LogSettings()) for path, content in contents.items()]
    actual = read_batches(contents, LogSettings())
    assert list(map(describe_batch, actual)) == list(map(describe_batch, expected))


@pytest.mark.parametrize("name", NOTATIONS)
def test_one_files_notation_never_decides_anothers(name):
    for first in range(len(NOTATIONS[name])):
        for second in range(first):
            assert_same_as_separate_reads(
                {"a.csv": build_file(0, {name: first}), "b.csv": build_file(1, {name: second})}
            )


@settings(max_examples=60)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(list(NOTATIONS)), st.integers(0, 5), max_size=2)
        | st.just(b"\xff"),
        min_size=2,
        max_size=4,
    )
)
def test_a_file_reads_the_same_in_any_group(files):
    assert_same_as_separate_reads(
        {
            f"{index}.csv": file if isinstance(file, bytes) else build_file(index, file)
            for index, file in enumerate(files)
        }
    )


def test_plain_files_share_one_conversion(monkeypatch):
    tables, convert = [], layouts.convert_match_log

    def record_call(table, *arguments, **options):
        tables.append(table)
        return convert(table, *arguments, **options)

    monkeypatch.setattr(layouts, "convert_match_log", record_call)
    batches = read_batches({f"{n}.csv": build_file(n, {}) for n in range(5)}, LogSettings())
    assert [batch.appearances["match_id"][0] for batch in batches] == [f"m{n}" for n in range(5)]
    assert [table.frame.height for table in tables] == [10]


@requires_real_data
@pytest.mark.parametrize("name", ["riot-match-v5.zip", "dota2-api.zip", "nba-leaders-api.zip"])
def test_api_responses_read_the_same_in_a_group(name):
    with zipfile.ZipFile(DATA_DIRECTORY / "raw" / name) as archive:
        paths = [path for path in archive.namelist() if not path.endswith("/")][:20]
        assert len(paths) > 1
        assert_same_as_separate_reads({path: archive.read(path) for path in paths})


def test_a_repeated_column_is_rejected_beside_a_file_with_a_numbered_one():
    header, *rows = build_file(0, {}).decode().splitlines()
    assert_same_as_separate_reads(
        {
            f"{name}.csv": "\n".join([f"{header};{name}", *(f"{row};x" for row in rows)]).encode()
            for name in ("side_2", "side")
        }
    )
