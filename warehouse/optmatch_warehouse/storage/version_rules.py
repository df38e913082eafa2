"""The rules that decide what is stored when a match has several versions.

The functions are generators, so that the caller validates the proposed unions of many matches in
one query: each yields the version ids of a union, and receives its content, or None if invalid.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from optmatch_warehouse.storage.ledger_schemas import ConflictPolicy, Outcome
from optmatch_warehouse.validation import COMPOSITE_ID_ADVICE

REUSE_DISTANCE = timedelta(days=2)
"""Versions that are further apart, with mostly other players, are different matches."""
ONE_SIDE_REASON = "the match has one side only; it loads when the other side arrives"


@dataclass(frozen=True, slots=True)
class Content:
    """The rows of one version, or of a union of versions, as sets of hashes."""

    version_ids: tuple[int, ...]
    start_time: datetime
    updated_at: datetime | None
    content_hash: int
    is_complete: bool
    """Whether there are two sides."""
    is_balanced: bool
    stints: frozenset[int]
    rows: frozenset[int]
    players: frozenset[int]
    picks: frozenset[int]
    """The pairs of side and hero, which stand in for the identity of anonymous players."""
    anonymous_picks: frozenset[int]


@dataclass
class Resolution:
    """The state of one match after some of its versions."""

    stored: Content | None = None
    fragments: list[Content] = field(default_factory=list)
    """One-sided contents that a later version may complete."""
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)

    def record_outcome(self, content: Content, outcome: Outcome, reason: str | None = None) -> None:
        """Set the outcome of each version. Of a union that is stored, only the first adds it."""
        for index, version_id in enumerate(content.version_ids):
            is_further_part = index > 0 and outcome in ("added", "replaced")
            self.outcomes[version_id] = "merged" if is_further_part else outcome
            if reason:
                self.reasons[version_id] = reason
            else:
                self.reasons.pop(version_id, None)


type Command = tuple[ConflictPolicy, list[Content]]
type Steps[Result] = Generator[tuple[int, ...], Content | None, Result]


def resolve_match(commands: list[Command]) -> Steps[Resolution]:
    """Apply each command's versions, which are in ascending order of precedence.

    The files of one command are first resolved among themselves, so a correction that is split
    across files is compared with the stored version as a whole.
    """
    match = Resolution()
    for policy, contents in commands:
        command = Resolution(outcomes=match.outcomes, reasons=match.reasons)
        for content in contents:
            if not _reject_reused_id(match, content):
                yield from _apply_content(command, content, "replace")
        _record_displaced(command, contents)
        for content in [*command.fragments, *filter(None, [command.stored])]:
            yield from _apply_content(match, content, policy)
    return match


def _record_displaced(command: Resolution, contents: list[Content]) -> None:
    """Report each version that another file of the same command has displaced."""
    winner = command.stored
    for content in contents:
        (version_id,) = content.version_ids
        was_stored = command.outcomes[version_id] in ("added", "merged", "replaced")
        if winner and was_stored and version_id not in winner.version_ids:
            is_redundant = _is_outdated(content, winner) or _contains(winner, content)
            command.record_outcome(content, "skipped" if is_redundant else "conflict")


def _apply_content(state: Resolution, content: Content, policy: ConflictPolicy) -> Steps[None]:
    if _reject_reused_id(state, content):
        return
    content = yield from _absorb_fragments(state, content)
    stored = state.stored
    if stored is None or policy == "overwrite":
        _store_content(state, content, "added" if stored is None else "replaced")
    elif stored.updated_at and content.updated_at and stored.updated_at != content.updated_at:
        if content.updated_at > stored.updated_at:
            _store_content(state, content, "replaced")
        else:
            state.record_outcome(content, "skipped")
    elif _contains(stored, content) and (stored.updated_at or not content.updated_at):
        state.record_outcome(content, "skipped")
    elif _contains(content, stored) and (content.updated_at or not stored.updated_at):
        _store_content(state, content, "merged")
    elif union := (yield from _merge_contents(stored, content)):
        state.stored = union
        state.record_outcome(content, "merged")
    elif policy == "keep" and content.is_complete:
        state.record_outcome(content, "conflict")
    else:
        _store_content(state, content, "replaced")


def _store_content(state: Resolution, content: Content, outcome: Outcome) -> None:
    if content.is_complete:
        state.stored = content
        state.record_outcome(content, outcome)
    else:
        state.fragments.append(content)
        state.record_outcome(content, "rejected", ONE_SIDE_REASON)


def _absorb_fragments(state: Resolution, content: Content) -> Steps[Content]:
    """Return `content` merged with each fragment that fits it, latest first."""
    for fragment in state.fragments[::-1]:
        if _is_outdated(fragment, content) and content.is_complete:
            state.record_outcome(fragment, "skipped")
        elif _is_outdated(fragment, content) or _is_outdated(content, fragment):
            continue
        elif _contains(content, fragment):
            state.record_outcome(fragment, "skipped")
        elif union := (yield from _merge_contents(fragment, content)):
            content = union
        else:
            continue
        state.fragments.remove(fragment)
    return content


def _is_outdated(content: Content, other: Content) -> bool:
    return bool(content.updated_at and other.updated_at and content.updated_at < other.updated_at)


def _contains(content: Content, other: Content) -> bool:
    return other.rows <= content.rows and other.stints <= content.stints


def _merge_contents(first: Content, second: Content) -> Steps[Content | None]:
    """Return the union of two parts of one match, or None if they are rival versions."""
    if (
        first.start_time != second.start_time
        or first.anonymous_picks & second.picks
        or second.anonymous_picks & first.picks
    ):
        return None
    # Shared players normally indicate a corrected roster. They indicate overlapping part files
    # only if one part lacks a side and the union has two sides of equal size.
    has_shared_players = not first.players.isdisjoint(second.players)
    if has_shared_players and first.is_complete and second.is_complete:
        return None
    union = yield first.version_ids + second.version_ids
    if union and has_shared_players and not (union.is_complete and union.is_balanced):
        return None
    return union


def _reject_reused_id(state: Resolution, content: Content) -> bool:
    stored = state.stored
    if stored is None or abs(stored.start_time - content.start_time) <= REUSE_DISTANCE:
        return False
    has_players = stored.players and content.players
    old, new = (stored.players, content.players) if has_players else (stored.picks, content.picks)
    if 2 * len(old & new) > min(len(old), len(new)):
        return False
    reason = (
        f"match_id is reused: it names a match of {stored.start_time:%Y-%m-%d} with other "
        f"players; {COMPOSITE_ID_ADVICE}"
    )
    state.record_outcome(content, "rejected", reason)
    return True
