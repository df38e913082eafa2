import codecs
import gzip
import io
import json
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from optmatch_warehouse.schemas import APPEARANCE_SCHEMA
from tests.warehouse.readers.samples import (
    CLEAN_LOG,
    HEADER,
    ROWS,
    build_zip,
    get_reason,
    read_content,
    read_rows,
)

TEXT_FRAME = pl.read_csv(CLEAN_LOG.encode(), infer_schema=False)
SAVED_VARIANTS = {
    "semicolons": CLEAN_LOG.replace(",", ";"),
    "decimal_comma": CLEAN_LOG.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
    "tabs": CLEAN_LOG.replace(",", "\t"),
    "pipes": CLEAN_LOG.replace(",", "|"),
    "upper_case_header": HEADER.upper() + ROWS,
    "header_words": HEADER.replace("_", " ").title() + ROWS,
    "camel_case_header": HEADER.replace("_id", "Id") + ROWS,
    "reversed_columns": TEXT_FRAME.select(reversed(TEXT_FRAME.columns)).write_csv(),
    "all_quoted": TEXT_FRAME.write_csv(quote_style="always"),
    "spaces_before_quotes": TEXT_FRAME.write_csv(quote_style="always").replace(",", ", "),
    "index_column": TEXT_FRAME.with_row_index("Unnamed: 0").write_csv(),
    "utf8_mark": codecs.BOM_UTF8 + CLEAN_LOG.encode(),
    "utf16_little_endian": codecs.BOM_UTF16_LE + CLEAN_LOG.encode("utf-16-le"),
    "utf16_big_endian": codecs.BOM_UTF16_BE + CLEAN_LOG.encode("utf-16-be"),
    "crlf": CLEAN_LOG.replace("\n", "\r\n"),
    "cr": CLEAN_LOG.replace("\n", "\r"),
    "empty_rows": "\n" + CLEAN_LOG.replace("\n", "\n\n,,,,,,,\n  \n"),
    "trailing_separators": CLEAN_LOG.replace("\n", ",,\n"),
    "trailing_separators_in_rows": HEADER + ROWS.replace("\n", ",,\n"),
    "title": 'Spring league, week 3, "final\n\n' + CLEAN_LOG,
    "separator_line": "sep=;\n" + CLEAN_LOG.replace(",", ";"),
    "repeated_header": CLEAN_LOG.replace("\nm2", f"\n\ufeff{HEADER}m2", 1),
    "letters_for_won": CLEAN_LOG.replace("true", "W").replace("false", "L"),
    "digits_for_won": CLEAN_LOG.replace("true", "1").replace("false", "0"),
    "gzip": gzip.compress(CLEAN_LOG.encode()),
    "json_lines": TEXT_FRAME.write_ndjson(),
    "json_array": json.dumps(TEXT_FRAME.to_dicts(), indent=2),
}


def test_clean_log_has_the_schema_and_exact_ids():
    batch = read_content(CLEAN_LOG)
    expected_schema = {**APPEARANCE_SCHEMA, "kills": pl.Float64, "source_path": pl.String}
    assert batch.appearances.schema == pl.Schema(expected_schema)
    assert batch.formats == ["match-log"]
    assert read_rows(CLEAN_LOG, "match_id player_id patch won kills")[:3] == [
        ("007", "NA", "14.10", True, 1.5),
        ("007", "9007199254740993", "14.10", False, 2.0),
        ("m2", "Zoë", "14.1", False, -3.0),
    ]


@pytest.mark.parametrize("name", SAVED_VARIANTS)
def test_saved_variant_loads_like_the_clean_log(name):
    batch = read_content(SAVED_VARIANTS[name])
    assert batch.rejected.is_empty()
    assert_frame_equal(batch.appearances, read_content(CLEAN_LOG).appearances)


def test_undecodable_text_names_the_encoding_option():
    content = CLEAN_LOG.encode("cp1252")
    assert "encoding" in get_reason(read_content(content))
    assert ("Zoë",) in read_rows(content, "player_id", 'encoding = "cp1252"')


def test_row_with_an_unquoted_delimiter_rejects_its_match():
    batch = read_content(CLEAN_LOG.replace("1200", "1,200"))
    assert "more fields than the header" in get_reason(batch)
    assert batch.appearances["match_id"].to_list() == ["007", "007"]


def test_header_without_rows_gives_an_empty_result():
    assert read_rows(HEADER, "match_id") == []


def test_json_keeps_large_ids_and_accepts_nan():
    row = {"match_id": 2**63 + 1, "start_time": 1710441000, "side": "a", "won": True}
    rows = [
        row | {"player_id": 9007199254740993, "kills": float("nan")},
        row | {"player_id": "NaN", "kills": 2},
    ]
    assert read_rows("\n".join(map(json.dumps, rows)), "match_id player_id kills") == [
        (str(2**63 + 1), "9007199254740993", None),
        (str(2**63 + 1), "NaN", 2.0),
    ]


@pytest.mark.parametrize("depth", [100, 100_000])
def test_deeply_nested_json_is_rejected(depth):
    content = '{"a": "]]"}\n{"a": ' + "[" * depth + "]" * depth + "}"
    assert "nested deeper than 64" in get_reason(read_content(content))


def test_workbook_with_notes_a_title_and_date_cells():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"default_date_format": "dd/mm/yy"}) as workbook:
        workbook.add_worksheet().write_row(0, 0, ["Exported by", "the league", "office"])
        worksheet = workbook.add_worksheet()
        worksheet.write(1, 1, "Spring league")
        worksheet.write_row(3, 1, ["Match ID", "Start time", "Side", "Player ID", "Won"])
        worksheet.write_row(4, 1, [1, date(2024, 3, 1), "a", "007", True])
        worksheet.write_row(6, 1, [1, date(2024, 3, 1), "b", 12, False])
    batch = read_content(output.getvalue(), 'time_zone = "Asia/Tokyo"')
    assert batch.rejected.is_empty()
    assert batch.appearances.select("match_id", "player_id", "won").rows() == [
        ("1", "007", True),
        ("1", "12", False),
    ]
    assert batch.appearances["start_time"][0] == datetime.fromisoformat("2024-03-01T00:00+09:00")


@pytest.mark.parametrize(
    "content",
    [b"", b"\n", b"PAR1 truncated", b"PK\x03\x04", b"\x1f\x8b\x08", b'{"a": ', b"[{}]", b"a note"],
)
def test_unreadable_file_is_rejected_by_name(content):
    assert read_content(content).rejected.select("source_path", "match_id").rows() == [
        ("log.csv", None)
    ]


def write_parquet(frame):
    output = io.BytesIO()
    frame.write_parquet(output)
    return output.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_LOG.encode(),
        TEXT_FRAME.write_ndjson().encode(),
        write_parquet(TEXT_FRAME),
        build_zip({"log.csv": CLEAN_LOG}),
    ],
    ids=["csv", "jsonl", "parquet", "zip"],
)
@given(data=st.data())
def test_corrupt_content_is_loaded_or_rejected(content, data):
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 20))
    batch = read_content(content[:start] + data.draw(st.binary(max_size=8)) + content[end:])
    assert batch.appearances.height + batch.rejected.height > 0
