"""Inference of a column mapping from a table's column names and values."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import polars as pl

from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.readers.text import convert_to_text, parse_results

type Rules = dict[str, Any]
"""Column rules as the configuration file spells them."""
type _Columns = dict[str, str]
"""Headers by their words, such as `team 1 player 2`."""

# Names without separators or digits, the most specific first.
_SYNONYMS = {
    "match_id": "matchid gameid fixtureid battleid matchkey gamekey matchuuid matchno gameno "
    "matchnumber gamenumber match game fixture battle eventid id",
    "start_time": "starttime startedat playedat starttimestamp datetime timestamp matchdate "
    "gamedate date started start played kickoff when day endtime endedat createdat time",
    "side": "side teamside homeaway faction color colour team teamname teamid club squad",
    "player_id": "playerid accountid userid steamid puuid uid player account user playername "
    "username gamertag nickname nick handle athlete member p name playerids players roster "
    "lineup members",
    "hero": "hero heroid heroname champion championid championname champ character agent "
    "operator legend class pick heroes champions characters agents picks draft",
    "won": "won win iswinner haswon iswin wl winloss result outcome victory winner winningteam "
    "winningside winnerteam winnerid ftr",
    "score": "teamscore sidescore finalscore teamgoals teampoints score goals points pts rounds "
    "roundswon runs",
    "player_name": "playername username nickname",
    "team": "team teamname teamid club",
    "role": "role position lane",
    "party_id": "partyid party groupid",
    "mode": "mode gamemode queue playlist",
    "map": "map mapname stage",
    "patch": "patch gameversion version",
    "region": "region server",
}
_MATCH_TARGETS = ("match_id", "start_time", "mode", "map", "patch", "region")
_SIDE_PAIRS = (
    *(("home", "away"), ("home", "visitor"), ("blue", "red"), ("radiant", "dire")),
    *(("white", "black"), ("winner", "loser"), ("winners", "losers"), ("winning", "losing")),
    *(("team 1", "team 2"), ("team a", "team b"), ("t 1", "t 2"), ("a", "b"), ("h", "a")),
    ("1", "2"),
)
_LIST_SEPARATORS = "|;,/+"


def infer_rules(table: Table, exploded_header: str | None) -> tuple[Rules, dict[str, Rules]]:
    """Return the `columns` and `sides` of a mapping. Required columns may be missing from it."""
    values = {header: _read_values(table.frame[name]) for name, header in table.headers.items()}
    # The field `players.id` is a player's id, and `players.team` is a team.
    prefix = f"{exploded_header}."
    columns = {
        "player id"
        if header == f"{prefix}id"
        else _split_words(header.removeprefix(prefix)): header
        for header in values
    }
    rules = _match_synonyms(columns, _MATCH_TARGETS)
    dated = [header for words, header in columns.items() if re.search("date|time", words)]
    if dated:
        rules.setdefault("start_time", dated[0])
    row_rules = _infer_side_rules(columns, values) | _match_synonyms(columns, ["side"])
    is_long = "side" in row_rules and ("player_id" in row_rules or "hero" in row_rules)
    if not is_long and (sides := _infer_sides(columns, values)):
        return rules | _infer_match_key(rules, sides, values), sides
    rules |= row_rules | _match_synonyms(columns, ["player_name", "role", "party_id"])
    _correct_long_results(rules, columns, values)
    return rules, {}


def _read_values(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return column
    return column.to_frame().select(convert_to_text(column.name, column.dtype)).to_series()


def _split_words(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def _find_synonym(names: Collection[str], target: str) -> str | None:
    compact_names = {name.replace(" ", ""): name for name in names}
    return next((compact_names[s] for s in _SYNONYMS[target].split() if s in compact_names), None)


def _match_synonyms(columns: _Columns, targets: Collection[str]) -> Rules:
    return {t: columns[name] for t in targets if (name := _find_synonym(columns, t)) is not None}


def _infer_side_rules(columns: _Columns, values: dict[str, pl.Series]) -> Rules:
    """Return the rules for one side's columns, whose names no longer include the side."""
    slots = defaultdict(list)
    for words, header in columns.items():
        stem = " ".join(word for word in words.split() if not word.isdigit())
        slots[stem or ("player" if words else "team")].append(header)
    rules = _match_synonyms({s: h[0] for s, h in slots.items() if len(h) == 1}, ["team", "score"])
    for target in ("player_id", "hero"):
        if stem := _find_synonym(slots, target) or "":
            headers = slots.pop(stem)
            rules[target] = headers if len(headers) > 1 else _infer_list(headers[0], values)
    if isinstance(players := rules.get("player_id", rules.get("hero")), list):
        rules |= {
            stem.replace(" ", "_").removeprefix("player_"): headers
            for stem, headers in slots.items()
            if len(headers) == len(players)
        }
    return rules


def _infer_list(header: str, values: dict[str, pl.Series]) -> str | Rules:
    """Return a rule with `split` if most values are lists, and otherwise the header."""
    column = values[header].drop_nulls()
    if column.dtype.is_nested():
        return {"column": header, "split": ","}
    is_plural = bool(re.search(r"(s|roster|lineup|draft|team.?[12ab]?)$", header.lower()))
    # "Smith, J" is one name, and "14 42" is a list.
    patterns = {s: re.escape(s) for s in _LIST_SEPARATORS if is_plural or s in "|;"}
    patterns |= {",": r"^\[|^\d+, ?\d"} if not is_plural else {}
    for separator, pattern in (patterns | {" ": r"^\d+ \d"}).items():
        if 2 * column.str.contains(pattern).sum() > column.len():
            return {"column": header, "split": separator}
    return header


def _infer_sides(columns: _Columns, values: dict[str, pl.Series]) -> dict[str, Rules]:
    """Return both sides' rules, for a table with one row per match."""
    for labels in _SIDE_PAIRS:
        parts = [_select_side_columns(columns, label) for label in labels]
        pair = [
            _infer_side_rules({w: h for w, h in part.items() if w in other}, values)
            for part, other in (parts, parts[::-1])
        ]
        has_label = any(f" {labels[0]} " in f" {words} " for words in columns)
        if not has_label or not {"player_id", "hero", "team"} & set(pair[0]):
            continue
        for rules in pair:
            if "player_id" not in rules and "hero" not in rules:
                rules["player_id"] = _infer_list(rules.pop("team"), values)
        _add_wide_results(pair, labels, parts[0], columns, values)
        names = [label.replace(" ", "") if len(label) > 1 else f"team_{label}" for label in labels]
        return dict(zip(names, pair, strict=True))
    return {}


def _select_side_columns(columns: _Columns, label: str) -> _Columns:
    """Return one side's columns without its label. `score 1` also belongs to `team 1`."""
    selected = {}
    noun, _, suffix = label.rpartition(" ")
    for words, header in columns.items():
        marker = f" {label if noun in words.split() else suffix} "
        if marker in f" {words} ":
            selected[" ".join(f" {words} ".replace(marker, " ", 1).split())] = header
    return selected


def _get_identity_header(rules: Rules) -> str:
    """Return a column whose value differs between the two sides of a match."""
    rule = rules.get("team") or rules.get("player_id") or rules["hero"]
    return str(
        rule[0] if isinstance(rule, list) else rule["column"] if isinstance(rule, dict) else rule
    )


def _add_wide_results(
    pair: list[Rules],
    labels: tuple[str, str],
    first_columns: _Columns,
    columns: _Columns,
    values: dict[str, pl.Series],
) -> None:
    if labels[0].startswith("win"):
        for rules, has_won in zip(pair, (True, False), strict=True):
            # A side labelled "winner" would be learned as an advantage that always wins.
            rules |= {"side": _get_identity_header(rules), "won": {"constant": has_won}}
        return
    if header := _match_synonyms(first_columns, ["won"]).get("won"):
        pair[0]["won"], pair[1]["won"] = header, {"column": header, "negate": True}
        return
    header = _match_synonyms(columns, ["won"]).get("won")
    if header is None:
        return
    winners = values[header].str.to_lowercase()
    distinct = set(winners.drop_nulls())
    spellings = [
        [label, label.replace(" ", ""), label.replace(" ", "_"), label[0], label[-1], str(number)]
        for number, label in enumerate(labels, start=1)
    ]
    literals = [texts for texts in zip(*spellings, strict=True) if texts[0] != texts[1]]
    literal = max(literals, key=lambda texts: len(distinct & set(texts)))
    for rules, text in zip(pair, literal, strict=True):
        identity = _get_identity_header(rules)
        if distinct <= {"0", "1"}:
            continue
        if distinct & set(literal) and len(distinct) <= 3:
            rules["won"] = {"column": header, "equals": text}
        elif winners.is_in(values[identity].cast(pl.String).str.to_lowercase().implode()).any():
            rules["won"] = {"column": header, "equals_column": identity}


def _infer_match_key(rules: Rules, sides: dict[str, Rules], values: dict[str, pl.Series]) -> Rules:
    """Return a composite id, where a table with one row per match has no unique one."""
    if "match_id" not in rules:
        headers = [rules.get("start_time"), *map(_get_identity_header, sides.values())]
        return {"match_id": {"columns": [header for header in headers if header]}}
    if "map" in rules and values[rules["match_id"]].is_duplicated().any():
        return {"match_id": {"columns": [rules["match_id"], rules["map"]]}}
    return {}


def _correct_long_results(rules: Rules, columns: _Columns, values: dict[str, pl.Series]) -> None:
    """Add `won`, and keep `score` only if it is the same for all players of a side."""
    if header := _match_synonyms(columns, ["won"]).get("won"):
        sides = [rules[name] for name in ("side", "team") if name in rules]
        side = next((s for s in sides if set(values[header].drop_nulls()) & set(values[s])), None)
        is_result = parse_results(values[header]).null_count() == values[header].null_count()
        # Sides 0 and 1 look like results, but a winner is the same in every row of a match.
        is_winner = side and (not is_result or _is_constant(header, ["match_id"], rules, values))
        rules["won"] = {"column": header, "equals_column": side} if is_winner else header
    if "score" in rules and not _is_constant(rules["score"], ["match_id", "side"], rules, values):
        header = rules.pop("score")
        rules[
            "player_score" if header.lower() == "score" else _split_words(header).replace(" ", "_")
        ] = header
        if "won" not in rules:
            rules["score"] = {"column": header, "sum_over_side": True}


def _is_constant(header: str, keys: list[str], rules: Rules, values: dict[str, pl.Series]) -> bool:
    """Return whether a column has one value per group of the match-log columns `keys`."""
    groups = pl.DataFrame({key: values[rules[key]] for key in keys if key in rules})
    return (
        groups.is_empty()
        or groups.n_unique() == groups.with_columns(value=values[header]).n_unique()
    )
