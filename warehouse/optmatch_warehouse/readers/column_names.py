"""Canonical column names, so that the case and punctuation of a header do not matter."""

import re
from collections.abc import Iterable
from functools import lru_cache

from optmatch_warehouse.schemas import APPEARANCE_SCHEMA

_LOG_COLUMNS_BY_LETTERS = {name.replace("_", ""): name for name in APPEARANCE_SCHEMA}
# The names that pandas and fastexcel give to a column without a header.
_PLACEHOLDER = re.compile(r"unnamed_\d+|index_level_\d+")


@lru_cache(maxsize=4096)
def normalize_name(header: str) -> str:
    """Return `header` in snake_case: `Match ID` and `matchId` both give `match_id`."""
    text = header.lower().replace("+/-", " plus minus ").replace("%", " pct ")
    name = "_".join(re.findall(r"[^\W_]+", text))
    if _PLACEHOLDER.fullmatch(name):
        return ""
    return _LOG_COLUMNS_BY_LETTERS.get(name.replace("_", ""), name)


def assign_names(headers: Iterable[str]) -> dict[str, int]:
    """Return the index of each named column by a unique name; a repeated name gets `_2`, `_3`."""
    indices: dict[str, int] = {}
    for index, header in enumerate(headers):
        name = stem = normalize_name(header)
        count = 1
        while name in indices:
            count += 1
            name = f"{stem}_{count}"
        if stem:
            indices[name] = index
    return indices
