"""Basketball games from API-NBA's `gameDetails` endpoint."""

from typing import Any

from optmatch_warehouse.readers.formats.records import MatchRejectedError, Row

_SIDES = {"hTeam": "home", "vTeam": "away"}
_STATISTICS = ("points", "rebounds", "assists")


def find_matches(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the games of a response."""
    body = document.get("api")
    if not isinstance(body, dict):
        return None
    games = body.get("game") or body.get("games")
    return games if isinstance(games, list) else []


def get_match_id(game: dict[str, Any]) -> object:
    """Return the game's id."""
    return game["gameId"]


def read_match(game: dict[str, Any]) -> list[Row]:
    """Return one row per statistical leader; the response lists no other players."""
    if (status := game.get("statusGame")) != "Finished":
        raise MatchRejectedError(f"the game is not finished (status {status})", is_unplayed=True)
    rows: list[Row] = []
    for key, side in _SIDES.items():
        team = game.get(key) or {}
        if not team.get("leaders"):
            raise MatchRejectedError(f"the response lists no {side} leaders", is_unplayed=True)
        shared: Row = {
            "start_time": game["startTimeUTC"],
            "season": game.get("seasonYear"),
            "mode": game.get("league"),
            "side": side,
            "team": team.get("shortName"),
            "score": team["score"]["points"],
        }
        # A player has one entry for each statistic that they lead.
        players: dict[str, Row] = {}
        for leader in team["leaders"]:
            player_id = leader["playerId"]
            row = players.setdefault(player_id, shared | {"player_id": player_id})
            row |= {"player_name": leader.get("name")}
            row |= {name: leader[name] for name in _STATISTICS if name in leader}
        rows += players.values()
    return rows
