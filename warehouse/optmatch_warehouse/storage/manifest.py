"""The manifest: one file that names the committed state. Replacing it is the commit."""

import json
from datetime import date

from pydantic import BaseModel, Field

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.storage.object_store import ObjectStore

FORMAT_VERSION = 1
MANIFEST_PATH = "manifest.json"
REWRITE = 0
"""The value of a pending month whose published rows must be replaced, not appended to."""


class LedgerMonth(BaseModel):
    """The ledger file of one month, and a summary of its stored matches."""

    path: str
    match_count: int
    has_rejections: bool
    extra_columns: dict[str, list[str]]
    """By table: the numeric columns beyond its declared schema."""


class Manifest(BaseModel):
    """The committed state of one game's warehouse."""

    format_version: int = FORMAT_VERSION
    revision: int = 0
    time_zone: str
    """The time zone in which the months are defined."""
    segment_count: int = 0
    load_count: int = 0
    command_count: int = 0
    unfinished_command: str | None = None
    """A hash of the arguments of the last command, if it has committed only some batches."""
    months: dict[date, LedgerMonth] = Field(default_factory=dict)
    catalog_paths: dict[str, str] = Field(default_factory=dict)
    table_versions: dict[str, int] = Field(default_factory=dict)
    pending_months: dict[str, dict[date, int]] = Field(default_factory=dict)
    """By table and month: the first version id to append, or `REWRITE`."""
    unreferenced_since: dict[str, float] = Field(default_factory=dict)
    """The Unix time at which each ledger file or retained batch was first found unused."""

    def list_extra_columns(self, table: str) -> list[str]:
        """Return the columns beyond the declared schema that the stored matches have in `table`."""
        return sorted(
            {name for month in self.months.values() for name in month.extra_columns[table]}
        )


def read_manifest(store: ObjectStore, time_zone: str) -> Manifest:
    """Return the committed manifest, or an empty one in `time_zone` for a new warehouse."""
    content = store.read_bytes(MANIFEST_PATH)
    if content is None:
        return Manifest(time_zone=time_zone)
    try:
        fields = json.loads(content)
        if fields["format_version"] > FORMAT_VERSION:
            raise OptMatchError(
                f"{store.uri} has format version {fields['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}; upgrade OptMatch"
            )
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise OptMatchError(f"{store.get_uri(MANIFEST_PATH)} is corrupt: {error}") from error


def write_manifest(store: ObjectStore, manifest: Manifest) -> None:
    """Commit `manifest` as the next revision."""
    manifest.revision += 1
    store.write_bytes(MANIFEST_PATH, manifest.model_dump_json().encode())
