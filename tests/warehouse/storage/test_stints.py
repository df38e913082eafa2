from optmatch_warehouse.selection import Selection
from tests.warehouse.storage.logs import assert_same_tables

HEADER = "a1,a2,a3,a4,a5,h1,h2,h3,h4,h5,period,time,team,etype,player,points,result"


def write_game(game, name, second_lineup="H1,H2,H3,H4,H6"):
    """Write two periods of play-by-play, which the home side wins 5 to 2."""
    away = "A1,A2,A3,A4,A5"
    events = [
        f"{away},H1,H2,H3,H4,H5,1,11:00,BOS,shot,H1,2,made",
        f"{away},H1,H2,H3,H4,H5,1,5:00,CLE,shot,A1,2,made",
        f"{away},{second_lineup},2,11:00,BOS,shot,H1,3,made",
    ]
    path = game.input_directory / f"{name}.csv"
    path.write_text("\n".join([HEADER, *events]))
    return path


def test_stints_follow_corrections_and_deletions(game, clean_game):
    name = "20081028.CLEBOS"
    for target in (game, clean_game):
        target.ingest_paths([write_game(target, name)])
    stints = game.warehouse.read_table("stints", Selection(season="2008-09"))
    assert stints["period_number", "home_points", "away_points"].rows() == [(1, 2, 2), (2, 3, 0)]

    correction = write_game(game, name, second_lineup="H1,H2,H3,H4,H7")
    assert game.ingest_paths([correction]).replaced_count == 1
    lineups = game.warehouse.read_table("stints")["home_lineup"]
    assert lineups.str.contains("H7").to_list() == [False, True]

    game.warehouse.delete_batch(game.warehouse.read_table("batches")["batch_id"][-1])
    game.publish_tables()
    assert_same_tables(game, clean_game)
    game.warehouse.delete_matches([name])
    game.publish_tables()
    assert game.warehouse.read_table("stints").is_empty()


def test_rejected_stint_does_not_reject_its_match(game):
    summary = game.ingest_paths([write_game(game, "20081028.CLEBOS", "H1,H2,H3,H4,H4")])
    assert (summary.added_count, summary.rejected_count) == (1, 0)
    assert summary.rejected["reason"].item().startswith("stint 2")
    assert game.warehouse.read_table("stints").height == 1
    assert set(game.read_appearances()["side", "score"].rows()) == {("home", 5), ("away", 2)}


def test_exported_appearances_do_not_remove_stints(game):
    game.ingest_paths([write_game(game, "20081028.CLEBOS")])
    assert game.warehouse.stage_batches(game.read_appearances()).skipped_count == 1
    assert game.warehouse.read_table("stints").height == 2
