"""Expansion of paths, directories and URIs into batches."""

import io
import os
import posixpath
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.archives import is_auxiliary_path
from optmatch_warehouse.settings import LogSettings

DATA_DIRECTORY_MARKER = ".optmatch"
"""A file that marks a data directory, whose own tables must never be read as logs."""

type _FileDetails = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """One batch: a file, an archive, or the files of a directory that a mapping joins."""

    path: str
    size: int
    modified_time: float
    """Unix time in seconds."""
    _read: Callable[[], bytes] = field(repr=False, compare=False)
    _max_file_bytes: int = field(repr=False, compare=False)

    @property
    def signature(self) -> tuple[int, float]:
        """Values that change whenever the content does."""
        return self.size, self.modified_time

    def read_bytes(self) -> bytes:
        """Return the content.

        Raises:
            OptMatchError: the file cannot be read, or exceeds `limits.max_file_bytes`.
        """
        if self.size > self._max_file_bytes:
            raise OptMatchError(
                f"{self.path} has {self.size} bytes, more than "
                f"limits.max_file_bytes = {self._max_file_bytes}; split the file"
            )
        try:
            return self._read()
        except OptMatchError:
            raise
        # Each fsspec backend has its own exception types.
        except Exception as error:
            raise OptMatchError(f"cannot read {self.path}: {error}") from error


def list_sources(paths: Sequence[str], settings: LogSettings) -> list[Source]:
    """Return the batches under `paths`, sorted by path.

    Raises:
        OptMatchError: a path does not exist or cannot be listed.
    """
    sources: dict[str, Source] = {}
    for path in paths:
        try:
            sources |= {source.path: source for source in _list_path(path, settings)}
        except FileNotFoundError:
            raise OptMatchError(f"path does not exist: {path}") from None
        # Each fsspec backend has its own exception types.
        except Exception as error:
            raise OptMatchError(f"cannot list {path}: {error}") from error
    bundled = _bundle_joined_files(list(sources.values()), settings)
    return sorted(bundled, key=lambda source: source.path)


def match_file_name(path: str, pattern: str) -> bool:
    """Return whether the last component of `path` matches a glob, ignoring case and `.gz`."""
    name = posixpath.basename(path).lower()
    return any(fnmatchcase(text, pattern.lower()) for text in (name, name.removesuffix(".gz")))


def _list_path(path: str, settings: LogSettings) -> Iterator[Source]:
    from fsspec.core import url_to_fs

    if not path:
        raise FileNotFoundError
    # A sensor lists the same directory repeatedly, so listings must not be cached.
    filesystem, root = url_to_fs(path, use_listings_cache=False)
    is_local = "file" in filesystem.protocol
    if filesystem.exists(root):
        roots = [root]
    else:
        roots = [name for name in filesystem.glob(root) if not _has_auxiliary_name(name)]
    if not roots:
        raise FileNotFoundError
    for root in roots:
        for details in _list_files(filesystem, root):
            name = details["name"]
            modified = details.get("LastModified")
            yield Source(
                name if is_local else filesystem.unstrip_protocol(name),
                details["size"],
                modified.timestamp() if modified else details.get("mtime", 0.0),
                partial(filesystem.cat_file, name),
                settings.limits.max_file_bytes,
            )


def _has_auxiliary_name(path: str) -> bool:
    return is_auxiliary_path(posixpath.basename(path))


def _list_files(filesystem: Any, root: str) -> Iterator[_FileDetails]:
    if not filesystem.isdir(root):
        yield filesystem.info(root)
    elif "file" in filesystem.protocol:
        yield from _walk_directory(Path(root), ancestors=frozenset())
    else:
        for name, details in filesystem.find(root, detail=True).items():
            if not name.endswith("/") and not is_auxiliary_path(name.removeprefix(root)):
                yield details


def _walk_directory(directory: Path, ancestors: frozenset[Path]) -> Iterator[_FileDetails]:
    """Follow symbolic links and raise for an unreadable directory; fsspec omits both silently."""
    target = directory.resolve()
    if target in ancestors or (directory / DATA_DIRECTORY_MARKER).exists():
        return
    for entry in os.scandir(directory):
        if entry.is_dir() and not is_auxiliary_path(f"{entry.name}/"):
            yield from _walk_directory(Path(entry.path), ancestors | {target})
        elif entry.is_file() and not is_auxiliary_path(entry.name):
            status = entry.stat()
            yield {"name": entry.path, "size": status.st_size, "mtime": status.st_mtime}


def _bundle_joined_files(sources: list[Source], settings: LogSettings) -> list[Source]:
    """Replace the files of each directory that the mapping joins with one archive of them."""
    mapping = settings.mapping
    if mapping is None or mapping.join is None:
        return sources
    directories = {
        posixpath.dirname(source.path)
        for source in sources
        if match_file_name(source.path, mapping.join.files)
    }
    bundles = defaultdict(list)
    result = []
    for source in sorted(sources, key=lambda source: source.path):
        directory = posixpath.dirname(source.path)
        patterns = (mapping.files, mapping.join.files)
        if directory in directories and any(match_file_name(source.path, p) for p in patterns):
            bundles[directory].append(source)
        else:
            result.append(source)
    return result + [
        Source(
            directory,
            sum(member.size for member in members),
            max(member.modified_time for member in members),
            partial(_build_archive, members),
            settings.limits.max_file_bytes,
        )
        for directory, members in bundles.items()
    ]


def _build_archive(members: list[Source]) -> bytes:
    """Return a zip archive whose bytes depend only on the members' names and content."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for member in members:
            archive.writestr(zipfile.ZipInfo(posixpath.basename(member.path)), member.read_bytes())
    return output.getvalue()
