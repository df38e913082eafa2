"""Decoding of one file, by its content, into tables or API responses."""

import codecs
import io
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.archives import ZIP_SIGNATURE
from optmatch_warehouse.readers.delimited import read_delimited
from optmatch_warehouse.readers.formats.responses import find_response_format
from optmatch_warehouse.readers.tables import Table, build_table
from optmatch_warehouse.readers.workbooks import read_workbook

MAX_JSON_DEPTH = 64
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
# Python's json module writes these literals, which are not JSON.
_STRING_OR_NON_FINITE = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+")|NaN|-?Infinity')
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


@dataclass(frozen=True)
class Responses:
    """The JSON documents of one file, in a built-in API format."""

    documents: list[Any]


def decode_file(
    content: bytes, encoding: str, known_names: Collection[str]
) -> list[Table] | Responses:
    """Return what one file holds. `known_names` are column names that identify a header row.

    Raises:
        OptMatchError: the file is not in a supported format.
        PolarsError: the file is malformed.
    """
    if content.startswith(b"PAR1"):
        return [build_table(pl.read_parquet(content))]
    if content.startswith((ZIP_SIGNATURE, _XLS_SIGNATURE)):
        return read_workbook(content, known_names)
    content = _convert_to_utf8(content, encoding)
    if not content or content.isspace():
        raise OptMatchError("the file is empty")
    if _JSON_START.match(content):
        return _read_json(content)
    return [read_delimited(content, known_names)]


def _convert_to_utf8(content: bytes, encoding: str) -> bytes:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif content.startswith(codecs.BOM_UTF8):
        encoding = "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        raise OptMatchError(
            f'the text is not {encoding}; set the encoding option, such as "cp1252" ({error})'
        ) from None
    return content if encoding == "utf-8" else text.encode()


def _read_json(content: bytes) -> list[Table] | Responses:
    """Read one JSON document, or one per line."""
    first_lines = list(islice(filter(bytes.strip, io.BytesIO(content)), 2))
    is_json_lines = first_lines[0].rstrip().endswith(b"}") and first_lines[0].lstrip()[:1] == b"{"
    is_json_lines &= len(first_lines) == 2 and first_lines[1].lstrip()[:1] == b"{"
    first = _parse_json(first_lines[0] if is_json_lines else content)
    documents = first if isinstance(first, list) else [first]
    if any(map(find_response_format, documents)):
        if is_json_lines:
            documents = list(map(_parse_json, filter(bytes.strip, io.BytesIO(content))))
        return Responses(documents)
    _check_depth(content)
    if b"NaN" in content or b"Infinity" in content:
        content = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or b"null", content)
    if is_json_lines:
        return [build_table(pl.read_ndjson(content, infer_schema_length=None))]
    if isinstance(first, dict) and "resultSets" in first:
        return [_read_result_sets(first)]
    return [build_table(pl.read_json(content, infer_schema_length=None))]


def _read_result_sets(document: dict[str, Any]) -> Table:
    """Read a stats.nba.com response, which holds a table as its header and its rows."""
    try:
        result = document["resultSets"][0]
        frame = pl.DataFrame(
            result["rowSet"], result["headers"], orient="row", infer_schema_length=None
        )
    except (LookupError, TypeError, ValueError) as error:
        raise OptMatchError(f"resultSets lacks valid headers and rowSet: {error}") from None
    return build_table(frame)


def _parse_json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise OptMatchError(f"invalid JSON: {error}") from None


def _check_depth(content: bytes) -> None:
    """Refuse deep nesting, which overflows the stack of Polars' JSON readers."""
    unescaped = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_BRACES_TO_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = re.sub(rb'"[^"]*"', b"", structure)
    for _ in range(MAX_JSON_DEPTH):
        brackets = brackets.replace(b"[]", b"")
    if b"[" * MAX_JSON_DEPTH in brackets or b"[]" in brackets:
        raise OptMatchError(f"the JSON is nested deeper than {MAX_JSON_DEPTH} levels")
