import json

import pytest

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.proposal import propose_configuration
from optmatch_warehouse.settings import LogSettings
from tests.warehouse.readers.samples import CLEAN_LOG, build_zip, parse_settings, read_content

# In each sample, ann and bo defeat cy and di.
SAMPLES = {
    "long": "Game ID,Date,Team,Player,Result,Score,Server ID\n"
    + "1,2024-03-14,x,ann,W,10,4\n1,2024-03-14,x,bo,W,1,4\n"
    + "1,2024-03-14,y,cy,L,20,4\n1,2024-03-14,y,di,L,30,4\n",
    "long_with_winner": "gameId,playedAt,faction,userId,winner\n"
    + "1,2024-03-14,0,ann,0\n1,2024-03-14,0,bo,0\n1,2024-03-14,1,cy,0\n1,2024-03-14,1,di,0\n",
    "long_with_player_goals": "match,day,club,name,goals\n"
    + "1,2024-03-14,x,ann,2\n1,2024-03-14,x,bo,2\n1,2024-03-14,y,cy,3\n1,2024-03-14,y,di,0\n",
    "row_per_side": "match,date,team,players,score\n"
    + "1,2024-03-14,x,ann;bo,2\n1,2024-03-14,y,cy;di,1\n",
    "wide": "id,date,home_player_1,home_player_2,away_player_1,away_player_2,home_pts,away_pts\n"
    + "1,2024-03-14,ann,bo,cy,di,2,1\n",
    "wide_with_winner": "Date,TeamA_P1,TeamA_P2,TeamB_P1,TeamB_P2,Winner\n"
    + "2024-03-14,cy,di,ann,bo,B\n",
    "wide_slots": "date,h1,h2,a1,a2,result\n2024-03-14,ann,bo,cy,di,H\n",
    "lists": "match,timestamp,blue_players,red_players,blue_win\n1,1710441000,cy|di,ann|bo,0\n",
    "team_lists": 'date,team1,team2,score1,score2\n2024-03-14,"ann, bo","cy, di",2,1\n',
    "winner_first": "date,winners,losers\n2024-03-14,ann/bo,cy/di\n",
    "nested": json.dumps(
        {"id": 1, "date": "2024-03-14"}
        | {
            "players": [
                {"name": name, "team": index // 2, "won": index < 2}
                for index, name in enumerate(["ann", "bo", "cy", "di"])
            ]
        }
    ),
    "join": build_zip(
        {
            "games.csv": "game_id,date,winner\n1,2024-03-14,x\n",
            "players.csv": "game_id,team,player\n1,x,ann\n1,x,bo\n1,y,cy\n1,y,di\n",
        }
    ),
}


def propose_for_content(content, directory):
    path = directory / "sample"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return propose_configuration(str(path))


@pytest.mark.parametrize("name", SAMPLES)
def test_proposed_mapping_loads_its_sample(name, tmp_path):
    batch = read_content(SAMPLES[name], propose_for_content(SAMPLES[name], tmp_path))
    assert batch.rejected.rows() == []
    players = batch.appearances.sort("player_id")
    assert players["player_id"].to_list() == ["ann", "bo", "cy", "di"]
    results = players["won"].fill_null(players["score"] == (players["score"].max() or 0))
    assert results.to_list() == [True, True, False, False]
    assert players["score"].n_unique() <= players["side"].n_unique() == 2
    assert not players["side"].str.contains("winner").any()
    assert "server_id" not in players


def test_template_and_built_in_sample_give_the_defaults(tmp_path):
    assert parse_settings(propose_configuration(None)) == LogSettings()
    configuration = propose_for_content(CLEAN_LOG, tmp_path)
    assert "built-in format (match-log)" in configuration
    assert parse_settings(configuration) == LogSettings()


def test_incomplete_proposal_is_valid_and_names_what_is_missing(tmp_path):
    configuration = propose_for_content('game,"odd ""name""",colour\n1,2,3\n', tmp_path)
    assert "player_id or hero" in configuration.replace("\n# ", " ")
    assert parse_settings(configuration).mapping.columns["side"].column == "colour"


def test_unreadable_sample_raises(tmp_path):
    with pytest.raises(OptMatchError, match="the file is empty"):
        propose_for_content("", tmp_path)
