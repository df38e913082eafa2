"""League of Legends matches from Riot's match-v5 API."""

from typing import Any

from optmatch_warehouse.readers.formats.records import MatchRejectedError, Row

_SIDES = {100: "blue", 200: "red"}
_FIELDS = {
    "hero": "championName",
    "role": "teamPosition",
    "prematch_account_level": "summonerLevel",
    "kills": "kills",
    "deaths": "deaths",
    "assists": "assists",
    "gold": "goldEarned",
    "level": "champLevel",
    "minion_kills": "totalMinionsKilled",
    "monster_kills": "neutralMinionsKilled",
    "hero_damage": "totalDamageDealtToChampions",
    "tower_damage": "damageDealtToTurrets",
    "damage_taken": "totalDamageTaken",
    "healing": "totalHeal",
    "vision_score": "visionScore",
    "wards_placed": "wardsPlaced",
    "wards_killed": "wardsKilled",
}


def find_matches(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the match of a `/lol/match/v5/matches/{matchId}` response."""
    details = document.get("info")
    return [document] if isinstance(details, dict) and "participants" in details else None


def get_match_id(match: dict[str, Any]) -> object:
    """Return the id, which includes the platform."""
    details = match["info"]
    return (
        match.get("metadata", {}).get("matchId") or f"{details['platformId']}_{details['gameId']}"
    )


def read_match(match: dict[str, Any]) -> list[Row]:
    """Return one row per participant."""
    details = match["info"]
    participants = details["participants"]
    if str(result := details.get("endOfGameResult")).startswith("Abort"):
        raise MatchRejectedError(f"the match was aborted ({result})", is_unplayed=True)
    if any(participant.get("gameEndedInEarlySurrender") for participant in participants):
        raise MatchRejectedError("the match is a remake", is_unplayed=True)
    # An arena's participants also have a teamId of 100 or 200, which means nothing.
    team_count = len({participant.get("playerSubteamId") for participant in participants})
    if team_count > 2 or details.get("gameMode") == "CHERRY":
        raise MatchRejectedError(f"an arena match has {team_count} teams, not two sides")
    shared: Row = {
        "start_time": details.get("gameStartTimestamp") or details["gameCreation"],
        "mode": details.get("gameMode"),
        "map": details.get("mapId"),
        "patch": ".".join(details.get("gameVersion", "").split(".")[:2]),
        "region": details.get("platformId"),
    }
    return [shared | _read_participant(participant) for participant in participants]


def _read_participant(participant: dict[str, Any]) -> Row:
    return {
        "side": _SIDES[participant["teamId"]],
        "player_id": None if participant["puuid"] == "BOT" else participant["puuid"],
        "player_name": participant.get("riotIdGameName") or participant.get("summonerName"),
        "won": participant["win"],
    } | {name: participant.get(key) for name, key in _FIELDS.items()}
