"""The most frequent heroes of each side as sparse matrices, whose products count pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from optmatch_ml.analytics.additive_fit import count_members
from optmatch_ml.arrays import Array
from optmatch_ml.matches import MISSING, Matches


@dataclass(frozen=True)
class SideCounts:
    """How often each selected hero is on each side of each match."""

    codes: Array  # (hero,) most frequent first
    first: sparse.csr_array  # (match, hero) for side 0
    second: sparse.csr_array

    @classmethod
    def build(cls, matches: Matches, max_hero_count: int) -> Self:
        """Count the `max_hero_count` most frequent heroes of `matches`."""
        counts = np.bincount(matches.hero[matches.hero != MISSING])
        codes = np.argsort(-counts, kind="stable")[: min(max_hero_count, np.count_nonzero(counts))]
        columns = np.full(matches.cardinalities["hero"] + 1, MISSING)  # the last entry maps MISSING
        columns[codes] = np.arange(len(codes))
        side = matches.row_team % 2.0
        first, second = (
            count_members(matches, columns[matches.hero], values, len(codes))
            for values in (1 - side, side)
        )
        return cls(codes, first, second)


def sum_products(left: sparse.csr_array, weight: Array, right: sparse.csr_array) -> Array:
    """Return the (hero, hero) sums over matches of `left * weight * right`."""
    sums: Array = (left.T @ (sparse.diags_array(weight) @ right)).toarray()
    return sums
