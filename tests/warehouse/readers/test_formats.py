import json

import pytest

from tests.warehouse.readers.samples import build_zip, get_reason, read_content, read_rows

GAME_PATH = "season/20090102.AAAHHH.csv"
AWAY = "A1,A2,A3,A4,A5"
PLAY_BY_PLAY = f"""\
a1,a2,a3,a4,a5,h1,h2,h3,h4,h5,period,time,team,etype,player,points,result,type,assist
{AWAY},H1,H2,H3,H4,H5,1,11:40,HHH,shot,H1,3,made,3pt,H2
{AWAY},H1,H2,H3,H4,H6,1,8:00,HHH,sub,,,,,
{AWAY},H1,H2,H3,H7,H6,1,8:00,HHH,sub,,,,,
{AWAY},H1,H2,H3,H7,H6,1,7:00,AAA,free throw,A1,,made,,
{AWAY},H1,H2,H3,H7,H6,1,7:00,AAA,free throw,A1,,missed,,
{AWAY},H1,H2,H3,H7,H6,5,4:00,HHH,shot,H7,2,made,jump,
"""
STINT_COLUMNS = ["period_number", "home_lineup", "home_points", "away_points", "duration_seconds"]


def test_play_by_play_gives_stints_and_box_scores():
    batch = read_content(PLAY_BY_PLAY, 'aliases.players.H0 = ["H7"]', GAME_PATH)
    assert batch.stints.select(STINT_COLUMNS).rows() == [
        (1, "H1|H2|H3|H4|H5", 3, 0, 240),
        (1, "H0|H1|H2|H3|H6", 0, 1, 480),
        (5, "H0|H1|H2|H3|H6", 2, 0, 300),
    ]
    assert batch.stints["away_free_throws_attempted"].to_list() == [0, 2, 0]
    players = batch.appearances.rows_by_key("player_id", named=True, unique=True)
    expected = {"match_id": "20090102.AAAHHH", "season": "2008-09", "side": "home", "score": 5}
    expected |= {"won": True, "minutes": 13, "points": 2, "plus_minus": 1}
    assert players["H0"].items() >= expected.items()
    assert (players["H2"]["assists"], players["H1"]["three_pointers_made"]) == (1, 1)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("", "4 players"), ("H1", "duplicate name H1"), ("A1", "duplicate name A1")],
)
def test_defective_lineup_rejects_only_its_stint(name, reason):
    batch = read_content(PLAY_BY_PLAY.replace("H4,H5", f"H4,{name}"), path=GAME_PATH)
    assert get_reason(batch).startswith("stint 1 ")
    assert reason in get_reason(batch)
    assert batch.stints["stint_number"].to_list() == [2, 3]
    assert set(batch.appearances.select("side", "score").rows()) == {("home", 5), ("away", 1)}
    assert batch.appearances["player_id"].is_unique().all()


def test_play_by_play_needs_its_file_name():
    assert "YYYYMMDD.AWAYHOME" in get_reason(read_content(PLAY_BY_PLAY))
    assert "'HHH' scores" in get_reason(read_content(PLAY_BY_PLAY, path="20090102.AAABBB.csv"))


def build_riot_match(team_count=1, **fields):
    participants = [
        {"puuid": puuid, "teamId": team, "win": team == 100, "championName": "Ahri", "kills": 1}
        | {"playerSubteamId": index % team_count}
        | fields
        for index, (puuid, team) in enumerate([("p1", 100), ("p2", 100), ("BOT", 200), ("p4", 200)])
    ]
    details = {
        "gameCreation": 1710441000000,
        "gameVersion": "14.10.5",
        "participants": participants,
    }
    return json.dumps({"metadata": {"matchId": "EUW1_1"}, "info": details})


def test_riot_match():
    assert read_rows(build_riot_match(), "side player_id won patch")[1:3] == [
        ("blue", "p2", True, "14.10"),
        ("red", None, False, "14.10"),
    ]


def test_riot_remake_arena_and_invalid_response_are_rejected():
    lines = [
        build_riot_match(gameEndedInEarlySurrender=True),
        build_riot_match(team_count=4),
        build_riot_match(teamId=None),
        '{"status": {"status_code": 429}}',
    ]
    rejected = read_content("\n".join(lines)).rejected
    assert rejected["is_unplayed"].to_list() == [True, False, False, False]
    for reason, expected in zip(
        rejected["reason"], ["remake", "4 teams", "field", "429"], strict=True
    ):
        assert expected in reason


def test_steam_details_and_history():
    players = [
        {"account_id": 4294967295, "player_slot": 0, "hero_id": 1},
        {"account_id": 7, "player_slot": 128, "hero_id": 2},
    ]
    match = {"match_id": 1, "start_time": 1710441000, "players": players, "radiant_score": 30}
    members = {
        "details.json": json.dumps({"result": match | {"radiant_win": False}}),
        "history.json": json.dumps({"result": {"status": 1, "matches": [match | {"match_id": 2}]}}),
    }
    batch = read_content(build_zip(members))
    assert batch.appearances.select("side", "player_id", "won", "score").rows() == [
        ("radiant", None, False, None),
        ("dire", "7", True, None),
    ]
    assert batch.rejected.select("match_id", "is_unplayed").rows() == [("2", True)]


@pytest.mark.parametrize("format_list", [list, lambda heroes: ",".join(map(str, heroes))])
def test_opendota_public_matches(format_list):
    matches = [
        {"match_id": match_id, "start_time": 1710441000, "radiant_win": True}
        | {"radiant_team": format_list([hero, 2]), "dire_team": format_list([3, 4])}
        for match_id, hero in [(1, 1), (2, 0)]
    ]
    batch = read_content(json.dumps(matches))
    expected = [("1", True), ("2", True), ("3", False), ("4", False)]
    assert batch.appearances.select("hero", "won").rows() == expected
    assert get_reason(batch) == "hero is empty"


def test_api_nba_merges_the_entries_of_a_leader():
    leaders = [{"playerId": "1", "points": "20"}, {"playerId": "1", "assists": "9"}]
    game = {"gameId": "5", "startTimeUTC": "2019-01-02T00:30:00.000Z", "statusGame": "Finished"}
    game["hTeam"] = {"score": {"points": "99"}, "leaders": leaders}
    game["vTeam"] = {"score": {"points": "90"}, "leaders": [{"playerId": "2", "points": "30"}]}
    assert read_rows(json.dumps({"api": {"game": [game]}}), "side score points assists") == [
        ("home", 99, 20, 9),
        ("away", 90, 30, None),
    ]
    scheduled = read_content(json.dumps({"api": {"game": [game | {"statusGame": "Scheduled"}]}}))
    assert scheduled.rejected.select("match_id", "is_unplayed").rows() == [("5", True)]


@pytest.mark.parametrize(("player_count", "scores"), [(10, [55, 50]), (9, [None, None])])
def test_nba_player_logs_have_scores_only_when_complete(player_count, scores):
    headers = ["GAME_ID", "GAME_DATE", "PLAYER_ID", "MATCHUP", "WL", "MIN", "PTS"]
    sides = [["HHH vs. AAA", "W", 48, 11], ["AAA @ HHH", "L", 48, 10]]
    rows = [["0029900001", "1999-11-02", index, *sides[index % 2]] for index in range(player_count)]
    content = json.dumps({"resultSets": [{"headers": headers, "rowSet": rows}]})
    assert read_rows(content, "match_id season side team won score")[:2] == [
        ("0029900001", "1999-00", "home", "HHH", True, scores[0]),
        ("0029900001", "1999-00", "away", "AAA", False, scores[1]),
    ]


def test_oracles_elixir_omits_team_rows():
    content = """gameid,date,patch,side,position,playerid,champion,result,teamkills
g1,2024-01-01 05:13:15,13.10,Blue,top,oe:1,Aatrox,1,20
g1,2024-01-01 05:13:15,13.10,Red,top,,Jax,0,3
g1,2024-01-01 05:13:15,13.10,Red,team,,,0,3
"""
    assert read_rows(content, "side player_id patch won") == [
        ("blue", "oe:1", "13.10", True),
        ("red", None, "13.10", False),
    ]
