"""Dota 2 matches from the Steam Web API and from OpenDota."""

from typing import Any

from optmatch_warehouse.readers.formats.records import MatchRejectedError, Row

_FIRST_DIRE_SLOT = 128
_MAX_PARTY_SIZE = 5
_STATISTICS = (
    *("kills", "deaths", "assists", "last_hits", "denies", "gold_per_min", "xp_per_min"),
    *("level", "net_worth", "hero_damage", "tower_damage", "hero_healing"),
)


def find_matches(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the matches of a details, history or sequence response."""
    result = document.get("result", document)
    if not isinstance(result, dict):
        return None
    if "status" in result and isinstance(result.get("matches"), list):
        return list(result["matches"])
    is_match = isinstance(result.get("players"), list) and "match_id" in result
    return [result] if is_match and {"radiant_win", "match_seq_num"} & set(result) else None


def get_match_id(match: dict[str, Any]) -> object:
    """Return the id, which both APIs share."""
    return match["match_id"]


def read_match(match: dict[str, Any]) -> list[Row]:
    """Return one row per player. `radiant_score` counts kills, so it is not the `score`."""
    if match.get("radiant_win") is None:
        raise MatchRejectedError("the response has no result (radiant_win)", is_unplayed=True)
    if not all(player.get("hero_id") for player in match["players"]):
        raise MatchRejectedError("a player has no hero: abandoned in the draft", is_unplayed=True)
    return [_read_player(player, match) for player in match["players"]]


def _read_player(player: dict[str, Any], match: dict[str, Any]) -> Row:
    if "player_slot" in player:
        is_radiant = player["player_slot"] < _FIRST_DIRE_SLOT
    else:
        is_radiant = player["team_number"] == 0
    side = "radiant" if is_radiant else "dire"
    # All ten players of a private lobby share one party id.
    is_party = 1 < (player.get("party_size") or 0) <= _MAX_PARTY_SIZE
    return {
        "start_time": match["start_time"],
        "side": side,
        "player_id": player.get("account_id") or None,
        "player_name": player.get("name") or player.get("personaname"),
        "hero": player["hero_id"],
        "won": bool(match["radiant_win"]) == is_radiant,
        "party_id": player.get("party_id") if is_party else None,
        "team": match.get(f"{side}_name"),
        "mode": match.get("game_mode"),
        "patch": match.get("patch"),
        "region": match.get("region"),
    } | {name: player.get(name) for name in _STATISTICS}
