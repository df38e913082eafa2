import csv
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import FRAME_PATH, read_batch, serialize_frame
from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.writers import write_table

SETTINGS = LogSettings(time_zone="Asia/Kolkata")
NAMES = st.sampled_from(["=1+1", "'=1", "''+a", "'Tis", "-5", "007", "NA", "<r>a</r>", "_x000D_"])
ROWS = st.fixed_dictionaries(
    {
        "match_id": st.just("1"),
        "start_time": st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1)),
        "side": NAMES,
        "player_id": NAMES | st.text("'=+-@,;\t\n\" aé1"),
        "won": st.booleans(),
        "kills": st.floats(allow_nan=False, allow_infinity=False),
    }
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "json", "jsonl", "xlsx"])
@given(rows=st.lists(ROWS, min_size=1, max_size=4))
def test_appearances_round_trip_exactly(suffix, rows, tmp_path_factory):
    expected = read_batch(serialize_frame(pl.DataFrame(rows)), FRAME_PATH, SETTINGS).appearances
    path = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    local_times = pl.col("start_time").dt.convert_time_zone("America/St_Johns")
    write_table(expected.with_columns(local_times), path)
    actual = read_batch(path.read_bytes(), FRAME_PATH, SETTINGS).appearances
    assert_frame_equal(actual, expected, check_exact=True)


def test_csv_escapes_formulas_but_not_numbers(capsys):
    write_table(pl.DataFrame({"=name": ["=1+1", "@a", "'Tis"], "margin": [-1.5, 0.1, 2]}), None)
    assert list(csv.reader(capsys.readouterr().out.splitlines())) == [
        ["'=name", "margin"],
        ["'=1+1", "-1.5"],
        ["'@a", "0.1"],
        ["'Tis", "2.0"],
    ]


def test_unknown_format_and_unwritable_path_raise(tmp_path):
    frame = pl.DataFrame({"a": [1]})
    with pytest.raises(OptMatchError, match="got 'pdf'"):
        write_table(frame, tmp_path / "table.pdf")
    with pytest.raises(OptMatchError, match="cannot write"):
        write_table(frame, tmp_path, "csv")
