"""Dispatch of a JSON document to the reader of its API."""

from collections.abc import Callable
from typing import Any, NamedTuple

from optmatch_warehouse.readers.formats import api_nba, dota, riot
from optmatch_warehouse.readers.formats.records import MatchRejectedError, RecordBuffer, Row
from optmatch_warehouse.readers.results import Rejection

type Document = dict[str, Any]


class ResponseFormat(NamedTuple):
    """The functions that read one API."""

    name: str
    find_matches: Callable[[Document], list[Document] | None]
    """Returns None for a document of another API."""
    get_match_id: Callable[[Document], object]
    read_match: Callable[[Document], list[Row]]


_FORMATS = (
    ResponseFormat("riot-match-v5", riot.find_matches, riot.get_match_id, riot.read_match),
    ResponseFormat("dota2-matches", dota.find_matches, dota.get_match_id, dota.read_match),
    ResponseFormat("api-nba", api_nba.find_matches, api_nba.get_match_id, api_nba.read_match),
)


def find_response_format(document: object) -> ResponseFormat | None:
    """Return the built-in format of `document`, if it has one."""
    if not isinstance(document, dict):
        return None
    return next((entry for entry in _FORMATS if entry.find_matches(document) is not None), None)


def read_response(document: Any, source_path: str, records: RecordBuffer) -> None:
    """Add each match of `document` to `records`, as appearances or as a rejection."""
    response_format = find_response_format(document)
    if response_format is None:
        reason = f"not a match response: {str(document)[:80]}"
        records.rejections.append(Rejection(source_path, None, reason))
        return
    records.formats.add(response_format.name)
    matches = response_format.find_matches(document)
    if not matches:
        records.rejections.append(Rejection(source_path, None, "the response holds no match", True))
    for match in matches or ():
        match_id = None
        try:
            match_id = str(response_format.get_match_id(match))
            rows = response_format.read_match(match)
            if not rows:
                raise MatchRejectedError("the response lists no players")
            records.add_appearances([row | {"match_id": match_id} for row in rows], source_path)
        except MatchRejectedError as error:
            records.rejections.append(
                Rejection(source_path, match_id, str(error), error.is_unplayed)
            )
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            reason = f"a field of the response is missing or invalid: {error}"
            records.rejections.append(Rejection(source_path, match_id, reason))
