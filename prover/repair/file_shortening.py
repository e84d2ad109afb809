"""Shortens the finished proofs of a file."""

import time
from collections.abc import Iterator
from dataclasses import replace

from prover.errors import ServerDied
from prover.lean.hole import is_marked_skipped
from prover.repair.declaration import Declaration
from prover.repair.edits import compute_edit
from prover.repair.reader import CommandReader
from prover.repair.result import Repair
from prover.repair.segments import count_proof_tokens
from prover.repair.shortener import MIN_TOKEN_COUNT, ProofShortener
from prover.text import SourceText

#: Only with one of these can a later command notice which proof a theorem has.
_PROOF_OBSERVERS = ("#guard_msgs", "collectAxioms")


def shorten_commands(reader: CommandReader, initial: SourceText, offset: int | None) -> Iterator[Repair]:
    """Each command whose proof gets shorter, or the one at `offset`. Earlier edits apply to each."""
    source, inspector = initial, reader.open_inspector(initial)
    for command in inspector.list_commands(initial, offset, reader.cancellation, finds_deprecations=False):
        delta = len(source.text) - len(initial.text)
        repair, declaration = _shorten_command(reader, source, command.span.start + delta)
        if repair.edit or offset is not None:
            yield repair.shift_offsets(-delta)
        source = declaration.source


def _shorten_command(reader: CommandReader, source: SourceText, start: int) -> tuple[Repair, Declaration]:
    """Also returns the declaration with `Repair.edit` applied."""
    (original, _), cancellation = reader.read_declaration(source, start), reader.cancellation
    reader.on_declaration(original)
    if reason := _get_skip_reason(original):
        return Repair.from_declaration(original, "unchanged", reason), original
    inspector = reader.open_inspector(source)
    if not (job := reader.holes.load_proof_hole(original, original.proofs[0], cancellation)):
        return Repair.from_declaration(original, "unchanged", "its goal depends on its proof"), original
    reader.get_imports()
    reader.on_activity(f"Shortening {original.name or 'the proof'}")
    shortener, start_time = ProofShortener(inspector, reader.holes, original, job), time.monotonic()
    reason = "no shorter proof was found that is as fast to check"
    try:
        shortener.shorten_proof(cancellation)
    except ServerDied as crash:
        reason = str(crash)
    shortened, seconds = shortener.declaration, time.monotonic() - start_time
    edit = compute_edit(source.text, shortened.source.text)
    is_observed = shortened is not original and any(
        word in source.text[original.span.end :] for word in _PROOF_OBSERVERS
    )
    if is_observed and reader.open_inspector(source).find_breakage(source, [edit], cancellation):
        shortened, reason = original, "a shorter proof would break a later command"
    if shortened is original:
        return replace(Repair.from_declaration(original, "unchanged", reason), seconds=seconds), original
    summary = (
        f"from {count_proof_tokens(original)} to {count_proof_tokens(shortened)} tokens, "
        f"and from {shortener.original_heartbeats} to {shortener.heartbeats} heartbeats"
    )
    return replace(Repair.from_declaration(original, "shortened", summary), edit=edit, seconds=seconds), shortened


def _get_skip_reason(original: Declaration) -> str:
    """Why no shortening is attempted, or an empty string."""
    if original.errors:
        return "it has an error"
    if not original.proofs:
        return "it has no proof"
    if original.sorry_count or original.has_sorry_term:
        return "it has a `sorry`"
    if is_marked_skipped(original.source, original.span.start):
        return "a comment marks it as skipped"
    return "it is short already" if count_proof_tokens(original) < MIN_TOKEN_COUNT else ""
