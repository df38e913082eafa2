"""Effects with independent variances, such as a player on a hero, and their hash index."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compile_kernel
from optmatch_ml.matches import MISSING, Layout, Matches
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

ABSENT = -1
"""The key and the index of an effect that does not apply to a row."""
MAX_LOAD_FACTOR = 0.7
HASH_MULTIPLIER = 0x2545F4914F6CDD1D
CODE_BITS = 28
MIN_LINEUP_RECURRENCE = 0.005


@dataclass(frozen=True)
class EffectKind:
    """One effect per combination of codes in `columns`, with its initial hyperparameters.

    An effect reverts to zero with the time constant `days`, or is constant if that is infinite.
    """

    name: str
    columns: tuple[str, ...]
    variance: float
    days: float = np.inf

    @property
    def is_per_team(self) -> bool:
        """Whether the effect applies once to a side, and not to each of its rows."""
        return self.columns[0] in ("lineup", "side_pair")


EFFECT_KINDS = (
    EffectKind("form", ("player",), 0.2, 30.0),
    EffectKind("session", ("player",), 0.15, 0.5),
    EffectKind("lineup", ("lineup",), 0.02, 300.0),
    EffectKind("player_role", ("player", "role"), 0.05),
    EffectKind("player_mode", ("player", "mode"), 0.1),
    EffectKind("player_map", ("player", "map"), 0.1, 1000.0),
    EffectKind("player_hero", ("player", "hero"), 0.15),
    EffectKind("hero", ("hero",), 0.4),
    EffectKind("hero_form", ("hero",), 0.1, 90.0),
    EffectKind("hero_role", ("hero", "role"), 0.05),
    EffectKind("hero_mode", ("hero", "mode"), 0.05),
    EffectKind("hero_map", ("hero", "map"), 0.05),
    EffectKind("hero_patch", ("hero", "patch"), 0.05),
    EffectKind("side", ("side_pair",), 0.05, 20_000.0),
    EffectKind("side_mode", ("side_pair", "mode"), 0.02),
    EffectKind("side_map", ("side_pair", "map"), 0.01),
    EffectKind("side_patch", ("side_pair", "patch"), 0.003),
)


def select_effect_kinds(matches: Matches, layout: Layout) -> Array:
    """Return the indices of the `EFFECT_KINDS` whose columns vary in `matches`."""
    is_present = {name: count > 2 for name, count in matches.cardinalities.items()} | {
        "player": layout.has_players,
        "lineup": layout.has_players and _has_recurring_lineups(matches),
        "hero": layout.has_heroes,
        "side_pair": bool(layout.side_pairs),
    }
    return np.flatnonzero([all(map(is_present.get, kind.columns)) for kind in EFFECT_KINDS])


def _hash_lineups(player: Array, team_starts: Array) -> Array:
    """Return (team,) sums of hashes, which are independent of the row order."""
    hashes = player * HASH_MULTIPLIER
    return np.add.reduceat((hashes ^ (hashes >> 29)) * HASH_MULTIPLIER, team_starts)


def _has_recurring_lineups(matches: Matches) -> bool:
    """Where line-ups hardly recur, their effects predict nothing and grow with every match."""
    team_starts = matches.team_offsets[:-1]
    is_lineup = (np.minimum.reduceat(matches.player, team_starts) != MISSING) & (
        matches.team_size > 1
    )
    hashes = _hash_lineups(matches.player + 1, team_starts)[is_lineup]
    return len(hashes) - len(np.unique(hashes)) > MIN_LINEUP_RECURRENCE * len(team_starts)


def _build_keys(kinds: list[EffectKind], matches: Matches, rosters: Rosters) -> Array:
    """Return (row, kind) keys. A per-team effect has its key on the side's first row."""
    team_starts = rosters.team_offsets[:-1]

    def get_codes(column: str) -> Array:
        if column == "player":
            return rosters.player
        if column == "hero":
            return np.where(rosters.is_drafted, rosters.hero, MISSING)
        if column == "role":
            return np.where(matches.role == MISSING, MISSING, matches.role + 1)
        if column not in ("lineup", "side_pair"):
            context = matches.context[column][matches.row_team // 2]
            return np.where(context == MISSING, MISSING, context + 1)
        codes = np.full(len(rosters.player), MISSING)
        if column == "side_pair":
            side_pair = matches.context[column]
            codes[team_starts[::2]] = np.where(side_pair == MISSING, MISSING, side_pair + 1)
        else:
            hashes = _hash_lineups(rosters.player, team_starts)
            is_known = np.minimum.reduceat(rosters.player, team_starts) != UNKNOWN
            codes[team_starts] = is_known * ((hashes >> 8) & (2 ** (2 * CODE_BITS) - 1))
        return codes

    codes = {column: get_codes(column) for column in {c for kind in kinds for c in kind.columns}}
    keys = np.empty((len(rosters.player), len(kinds)), np.int64)
    for index, kind in enumerate(kinds):
        lowest = key = codes[kind.columns[0]]
        for column in kind.columns[1:]:
            lowest, key = np.minimum(lowest, codes[column]), key | codes[column] << CODE_BITS
        keys[:, index] = np.where(lowest > UNKNOWN, key | index << 2 * CODE_BITS, lowest)
    return keys


def create_effect_index() -> Arrays:
    """Return an empty open-addressing table of (key, index) pairs, and its entry count."""
    return {"effect_buckets": np.zeros((1024, 2), np.int64), "effect_count": np.zeros(1, np.int64)}


def get_effect_capacity(state: Arrays) -> int:
    """Return the row count that the belief needs until the table next doubles."""
    return int(MAX_LOAD_FACTOR * len(state["effect_buckets"])) + 2


def index_effects(
    state: Arrays, kinds: list[EffectKind], matches: Matches, rosters: Rosters, *, insert: bool
) -> Array:
    """Return the (row, kind) index of each effect: ABSENT, UNKNOWN, or its row in the belief."""
    keys = _build_keys(kinds, matches, rosters)
    buckets, count = state["effect_buckets"], state["effect_count"]
    position = _replace_keys(buckets, count, keys.ravel(), 0, insert)
    while position < keys.size:
        stored_keys = np.zeros(count[0] + 1, np.int64)
        stored_keys[buckets[:, 1]] = buckets[:, 0]
        buckets = state["effect_buckets"] = np.zeros((2 * len(buckets), 2), np.int64)
        count[0] = 0
        _replace_keys(buckets, count, stored_keys, 0, True)  # in order, so each keeps its index
        position = _replace_keys(buckets, count, keys.ravel(), position, insert)
    return keys


@compile_kernel
def _replace_keys(buckets: Array, size: Array, keys: Array, start: int, insert: bool) -> int:
    """Replace `keys[start:]` by their indices; return the position at which the table is full."""
    mask = len(buckets) - 1
    for position in range(start, len(keys)):
        key = keys[position]
        if key <= UNKNOWN:
            continue
        bucket = ((key ^ (key >> 31)) * HASH_MULTIPLIER >> 32) & mask
        while buckets[bucket, 0] != key and buckets[bucket, 0] != UNKNOWN:
            bucket = (bucket + 1) & mask
        if insert and buckets[bucket, 0] == UNKNOWN:
            if size[0] >= MAX_LOAD_FACTOR * len(buckets):
                return position
            size[0] += 1
            buckets[bucket, 0], buckets[bucket, 1] = key, size[0]
        keys[position] = buckets[bucket, 1]
    return len(keys)
