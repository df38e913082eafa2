import zipfile
from pathlib import Path

import polars as pl
import pytest

from tests.shared_data import DATA_DIRECTORY, requires_real_data
from tests.warehouse.readers.samples import build_zip, read_content

pytestmark = requires_real_data
EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"


def read_raw_file(name, example=None):
    configuration = (EXAMPLES_DIRECTORY / f"{example}.toml").read_text() if example else ""
    return read_content((DATA_DIRECTORY / "raw" / name).read_bytes(), configuration, name)


@pytest.mark.parametrize(
    ("name", "example", "match_count", "rejected_count"),
    [
        ("call-of-duty-2018.zip", "call-of-duty", 2881, 0),
        ("csgo-hltv.zip", "counter-strike", 32451, 5077),
        ("dota2-api.zip", None, 6, 7),
        ("nba-leaders-api.zip", None, 2505, 835),
        ("nba-player-logs-2018-19.csv.gz", None, 1230, 0),
        ("opendota-public-matches.csv.gz", None, 93112, 0),
        ("oracles-elixir-2024-01.csv.gz", None, 489, 0),
        ("riot-match-v5.zip", None, 14, 2),
    ],
)
def test_every_match_is_loaded_or_rejected(name, example, match_count, rejected_count):
    batch = read_raw_file(name, example)
    assert batch.appearances["match_id"].n_unique() == match_count
    assert batch.rejected.height == rejected_count


def test_player_logs_agree_with_the_prepared_log():
    columns = ["match_id", "player_id", "side", "won", "score"]
    actual = read_raw_file("nba-player-logs-2018-19.csv.gz").appearances.select(columns)
    expected = pl.read_parquet(DATA_DIRECTORY / "logs" / "nba-box.parquet", columns=columns)
    expected = expected.filter(pl.col("match_id").str.starts_with("00218"))
    assert set(actual.rows()) >= set(expected.rows())
    assert actual["match_id"].n_unique() == expected["match_id"].n_unique()


def test_play_by_play_gives_the_final_scores_and_the_stint_of_table_1():
    with zipfile.ZipFile(DATA_DIRECTORY / "raw" / "nba-play-by-play-2008-2009.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".csv"))[:100]
        batch = read_content(build_zip({name: archive.read(name) for name in names}))
    scores = batch.appearances.pivot(
        "side", index="match_id", values="score", aggregate_function="first"
    )
    expected = pl.read_csv(DATA_DIRECTORY / "raw" / "nba-final-scores.csv").select(
        pl.format("{}.{}{}", pl.col("date").str.replace_all("-", ""), "away", "home"),
        "home_score",
        "away_score",
    )
    assert len(set(scores.select("match_id", "home", "away").rows()) & set(expected.rows())) >= 99
    stint = batch.stints.filter(match_id="20081028.CLEBOS", stint_number=2)
    assert stint.select("home_points", "away_points", "duration_seconds").row(0) == (4, 4, 101)
