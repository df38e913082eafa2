import io
import json
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from optmatch import Client, OptMatchError
from optmatch.cli.main import run_command

TEAM, OPPONENT = ([f"player-{index}" for index in indices] for indices in ((6, 7, 8), (9, 10, 11)))
IMPORT_SCRIPT = """
import sys
from optmatch.cli.main import run_command
for command in sys.argv[2:]:
    assert run_command([*command.split(), "--data-dir", sys.argv[1]]) == 0
assert not {"mlflow", "dagster", "torch"} & sys.modules.keys()
"""


@pytest.fixture
def invoke(analyzed, capfd):
    def invoke_command(*arguments):
        directory = str(analyzed.game.data_directory)
        return run_command([*map(str, arguments), "--data-dir", directory]), *capfd.readouterr()

    return invoke_command


def build_fixture(team, opponent, sides=("north", "south")):
    side = [sides[0]] * len(team) + [sides[1]] * len(opponent)
    return pl.DataFrame({"match_id": "m", "side": side, "player_id": [*team, *opponent]})


def test_the_leaderboard_recovers_the_hidden_skills(analyzed, simulated_game):
    leaders = analyzed.get_leaderboard()
    index = leaders["player_id"].str.strip_prefix("player-").cast(pl.Int64).to_numpy()
    assert np.corrcoef(leaders["skill"], simulated_game.skill[index])[0, 1] > 0.9
    assert leaders["rank"].to_list() == list(range(1, 31))
    assert leaders["lower_bound"].is_sorted(descending=True)
    assert leaders["match_count"].sum() == 6 * 2_000


def test_a_history_spans_the_log_and_ends_at_the_present_rating(analyzed):
    history = analyzed.get_player_history("Nine")
    present = analyzed.get_leaderboard().filter(player_id="player-9")
    assert len(history) > 15
    assert history["time"].is_sorted()
    assert (history["match_count"].diff().drop_nulls() > 0).all()
    assert history["skill"][-1] == present["skill"][0]


@pytest.mark.parametrize("model", ["ensemble", "skill-filter", "optmatch-net", "elo", "adsyn"])
def test_contributions_sum_to_the_prediction_of_any_champion(analyzed, model, monkeypatch):
    champion = replace(analyzed.load_champion(), model_name=model)
    monkeypatch.setattr(analyzed, "load_champion", lambda: champion)
    fixture = build_fixture(TEAM, OPPONENT, ("red", "blue"))
    expected = analyzed.predict_matches(fixture)["win_probability"][0]
    for factors in (
        analyzed.explain_matches(fixture),
        analyzed.explain_matchup(TEAM, OPPONENT, side="red"),
    ):
        assert {"skill", "synergy", "counters", "side"} < set(factors["factor"])
        assert factors["contribution"].sum() == pytest.approx(expected, abs=1e-6)
        assert factors["logit"].sum() == pytest.approx(np.log(expected / (1 - expected)), abs=1e-5)


def test_a_planted_synergy_is_attributed_to_synergy(analyzed):
    factors = analyzed.explain_matchup(
        TEAM, OPPONENT, heroes=["hero-0", "hero-1", "hero-5"], opponent_heroes=["hero-2"] * 3
    )
    assert factors.filter(factor="synergy")["logit"][0] > 0.3
    assert factors.filter(factor="side")["logit"][0] == 0


def test_the_recommended_lineups_are_ranked_as_predict_ranks_them(analyzed):
    roster = [f"player-{index}" for index in range(12, 18)]
    lineups = analyzed.recommend_lineup(roster, OPPONENT, count=None)
    expected = {
        "|".join(team): analyzed.predict_matches(build_fixture(team, OPPONENT))["win_probability"][
            0
        ]
        for team in combinations(roster, 3)
    }
    assert dict(lineups.select("lineup", "win_probability").rows()) == pytest.approx(expected, 1e-5)
    assert lineups["win_probability"].is_sorted(descending=True)
    weakest = lineups["lineup"][-1].split("|")[0]
    forced = analyzed.recommend_lineup(roster, OPPONENT, required=[weakest])
    assert forced["lineup"].str.contains(weakest).all()


def test_the_recommended_pick_and_ban_complete_a_planted_synergy(analyzed):
    same_class = ["hero-0", "hero-4"]
    picks = analyzed.recommend_pick(same_class, ["hero-2"], banned=["hero-5"])
    assert picks["hero"][0] == "hero-1"
    assert picks["gain"][0] > 0
    assert not {"hero-0", "hero-4", "hero-2", "hero-5"} & set(picks["hero"])
    bans = analyzed.recommend_pick(["hero-2"], same_class, banned=["hero-5"], ban=True)
    assert bans["win_probability"].to_numpy() == pytest.approx(1 - picks["win_probability"], 1e-5)
    assert set(analyzed.recommend_pick(role="class-1")["hero"]) == {"hero-1", "hero-5"}


def test_the_most_similar_hero_is_of_the_same_class(analyzed):
    assert analyzed.find_similar("HERO-0")["hero"][0] == "hero-4"
    players = analyzed.find_similar("smith, ana", count=None)
    assert len(players) == 29
    assert players["similarity"].is_sorted(descending=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("find-similar herro-1", "did you mean 'hero-1'"),
        ("leaderboard --player smith", "did you mean 'Smith, Ana'"),
        ("leaderboard --player twin", "is ambiguous"),
        ("find-similar =1+1", "both a hero and a player"),
        ("explain --team player-6 --opponent player-6", "is listed 2 times"),
        ("explain --team player-6", "at least one member"),
        ("explain --team player-6 --opponent player-7 --side home", "['blue', 'red']"),
        ("recommend-lineup --roster player-6 --opponent player-7 --size 2", "got 2"),
        ("recommend-pick --heroes hero-0,hero-1,hero-2", "all of its 3 picks"),
        ("recommend-pick --role pilot", "got 'pilot'"),
    ],
)
def test_a_bad_argument_is_named(invoke, arguments, message):
    exit_code, stdout, stderr = invoke(*arguments.split())
    assert (exit_code, stdout) == (1, "")
    assert message in stderr


def test_names_stay_text_in_every_format(invoke, special_names):
    markup, formula, escape_sequence = special_names
    table = invoke("leaderboard", "--top", 30)[1]
    assert markup in table
    assert "[bold]\\x1b[31mred" in table
    assert "\x1b" not in table
    rows = pl.read_csv(io.StringIO(invoke("leaderboard", "--format", "csv")[1]))
    assert f"'{formula}" in rows["player_name"]
    records = json.loads(invoke("leaderboard", "--format", "json")[1])
    assert {markup, formula, escape_sequence} < {record["player_name"] for record in records}


def test_a_quoted_name_may_contain_a_comma(invoke):
    arguments = "--roster", '"Smith, Ana", player-6', "--opponent", "player-7,player-8"
    assert "Smith, Ana, player-6" in invoke("recommend-lineup", *arguments)[1]


def test_queries_import_no_heavy_library(analyzed, tmp_path):
    commands = [
        "leaderboard",
        "explain --team player-6 --opponent player-7",
        "recommend-lineup --roster player-6,player-8 --opponent player-7",
        "recommend-pick",
        "find-similar hero-0",
        f"report --output {tmp_path / 'report.html'}",
    ]
    arguments = [sys.executable, "-c", IMPORT_SCRIPT, analyzed.game.data_directory, *commands]
    process = subprocess.run(arguments, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_a_game_without_a_champion_says_how_to_train_one(tmp_path):
    with pytest.raises(OptMatchError, match="optmatch run"):
        Client(tmp_path).write_report(tmp_path / "report.html")
