"""Rosters as indices into the state's tables, in the dtypes that the kernels are compiled for."""

from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.matches import MISSING, Matches

UNKNOWN = 0
"""The table index of an id with no state of its own. Code `c` has the index `c + 1`."""


class Rosters(NamedTuple):
    """Who plays in each match, and with what weight."""

    team_offsets: Array  # (2 * match + 1,)
    time_days: Array  # (match,)
    player: Array  # (row,) table index; UNKNOWN if anonymous
    hero: Array  # (row,) table index; UNKNOWN if not picked
    is_anonymous: Array  # (row,)
    is_drafted: Array  # (row,)
    loading: Array  # (row,) predicted participation: sums to 1 on side 0 and to -1 on side 1


def build_rosters(matches: Matches, player_capacity: int, hero_capacity: int) -> Rosters:
    """Index `matches` into tables of these lengths. `read_profiles` fills in `loading`."""
    return Rosters(
        team_offsets=matches.team_offsets.astype(np.int64),
        time_days=matches.time_days.astype(np.float64),
        player=_index_codes(matches.player, min(player_capacity, matches.cardinalities["player"])),
        hero=_index_codes(matches.hero, min(hero_capacity, matches.cardinalities["hero"])),
        is_anonymous=matches.player == MISSING,
        is_drafted=matches.hero != MISSING,
        loading=np.zeros(len(matches.player)),
    )


def _index_codes(codes: Array, index_count: int) -> Array:
    # The last code, which unseen ids share, has the index `cardinality` and so is never learned.
    indices = codes.astype(np.int64) + 1
    indices[indices >= index_count] = UNKNOWN
    return indices


def average_teams(values: Array, matches: Matches) -> Array:
    """Return the (match, 2, column) side means of (row, column) `values`."""
    totals = np.add.reduceat(values, matches.team_offsets[:-1], axis=0)
    means: Array = totals / matches.team_size[:, None].astype(values.dtype)
    return means.reshape(len(matches), 2, values.shape[1])
