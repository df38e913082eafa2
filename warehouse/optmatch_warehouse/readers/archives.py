"""Expansion of zip, gzip and tar archives into their files, within the configured limits."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.settings import Limits

ZIP_SIGNATURE = b"PK\x03\x04"
_GZIP_SIGNATURE = b"\x1f\x8b"
_CHUNK_BYTES = 2**24
# Small files of repetitive rows compress very well, so the ratio applies only above this size.
_RATIO_THRESHOLD_BYTES = 2**26
# zipfile raises RuntimeError for an encrypted member, and ValueError for a corrupt offset.
_ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_AUXILIARY_PATH = re.compile(
    r"""(^|/)(\.[^./]|~\$)                       # hidden, or a spreadsheet's lock file
      | (^|/)_[^/=]*/ | (^|/)_[^/.]*$            # _temporary/, __MACOSX/, _SUCCESS
      | (^|/)(readme|licen[cs]e|thumbs\.db|desktop\.ini)(\.[^/]*)?$
      | (~|\.(tmp|temp|part|partial|filepart|crdownload|inprogress|crc|md))$""",
    re.IGNORECASE | re.VERBOSE,
)

type Member = tuple[str, bytes | OptMatchError]
"""A file's path, with its content or the reason why it cannot be extracted."""


class LimitError(OptMatchError):
    """An archive expands past a limit, so that none of it is loaded."""


def is_auxiliary_path(relative_path: str) -> bool:
    """Return whether a path in a directory or archive is hidden, temporary or documentation."""
    return _AUXILIARY_PATH.search(relative_path) is not None


def extract_members(content: bytes, source_path: str, limits: Limits) -> Iterator[Member]:
    """Yield the files in `content`, which is itself the only one unless it is an archive.

    Raises:
        LimitError: the archive exceeds a limit on its expanded size or nesting depth.
    """
    return _Extractor(limits, len(content)).extract_members(content, source_path, depth=0)


class _Extractor:
    """Counts the bytes that one batch has expanded to, across nested archives."""

    def __init__(self, limits: Limits, compressed_bytes: int) -> None:
        self._limits = limits
        self._ratio_bytes = max(
            _RATIO_THRESHOLD_BYTES, limits.max_expansion_ratio * compressed_bytes
        )
        self._expanded_bytes = 0

    def extract_members(self, content: bytes, path: str, depth: int) -> Iterator[Member]:
        if content.startswith(ZIP_SIGNATURE):
            members = self._read_zip(content, path)
        elif content.startswith(_GZIP_SIGNATURE):
            members = self._read_gzip(content, path)
        elif content[257:263] in (b"ustar\0", b"ustar "):
            members = self._read_tar(content, path)
        else:
            yield path, content
            return
        if depth >= self._limits.max_nesting_depth:
            raise LimitError(f"archives are nested deeper than limits.max_nesting_depth = {depth}")
        try:
            for member_path, member in members:
                # A workbook is a zip archive, but is yielded whole.
                if isinstance(member, OptMatchError) or member is content:
                    yield member_path, member
                else:
                    yield from self.extract_members(member, member_path, depth + 1)
        except _ARCHIVE_ERRORS as error:
            yield path, OptMatchError(f"the archive is corrupt or incomplete: {error}")

    def _read_zip(self, content: bytes, path: str) -> Iterator[Member]:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # zipfile never returns more than a member's declared size.
            self._count_bytes(sum(entry.file_size for entry in archive.infolist()))
            if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
                yield path, content
                return
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                if entry.is_dir() or is_auxiliary_path(entry.filename):
                    continue
                member: bytes | OptMatchError
                try:
                    member = archive.read(entry)
                except _ARCHIVE_ERRORS as error:
                    member = OptMatchError(f"the archive member cannot be extracted: {error}")
                yield f"{path}/{entry.filename}", member

    def _read_gzip(self, content: bytes, path: str) -> Iterator[Member]:
        output = io.BytesIO()
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                self._count_bytes(len(chunk))
                output.write(chunk)
        yield path, output.getvalue()

    def _read_tar(self, content: bytes, path: str) -> Iterator[Member]:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for entry in sorted(archive, key=lambda entry: entry.name):
                stream = archive.extractfile(entry) if entry.isfile() else None
                if stream is not None and not is_auxiliary_path(entry.name):
                    # Only a sparse member can be larger than its part of the archive.
                    self._count_bytes(entry.size if entry.issparse() else 0)
                    yield f"{path}/{entry.name.removeprefix('./')}", stream.read()

    def _count_bytes(self, byte_count: int) -> None:
        self._expanded_bytes += byte_count
        if self._expanded_bytes > self._limits.max_expanded_bytes:
            limit = f"limits.max_expanded_bytes = {self._limits.max_expanded_bytes}"
            raise LimitError(f"the archive expands to more than {limit}")
        if self._expanded_bytes > self._ratio_bytes:
            limit = f"limits.max_expansion_ratio = {self._limits.max_expansion_ratio}"
            raise LimitError(f"the archive expands to more than {limit} times its size")
