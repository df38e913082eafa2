"""Whole files under any fsspec URI."""

from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from optmatch_warehouse.errors import translate_errors


def open_filesystem(uri: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return the filesystem of `uri` and its path there."""
    # Other processes write the same directories, so a cached listing or size would be stale.
    filesystem, path = fsspec.url_to_fs(uri, use_listings_cache=False)
    return filesystem, path


def write_file(uri: str, content: bytes) -> None:
    """Write `content` to `uri` atomically, creating its directory."""
    with translate_errors(uri):
        filesystem, path = open_filesystem(uri)
        if not isinstance(filesystem, LocalFileSystem):  # an object store's upload is atomic
            filesystem.pipe_file(path, content)
            return
        partial_path = Path(f"{path}.partial")
        partial_path.parent.mkdir(parents=True, exist_ok=True)
        partial_path.write_bytes(content)
        partial_path.replace(path)


def read_file(uri: str) -> bytes:
    """Return the content of `uri`."""
    filesystem, path = open_filesystem(uri)
    content: bytes = filesystem.cat_file(path)
    return content
