"""The server's commands. Each takes one `Target`."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from lsprotocol import types
from pydantic import BaseModel, Field, ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from lsp_prover.describe import format_breakage, format_summary
from lsp_prover.lsp import repair
from lsp_prover.lsp.connection import EditorConnection
from lsp_prover.lsp.edits import lock_for_edit, send_edits
from lsp_prover.lsp.progress import Progress
from lsp_prover.lsp.workspace import OpenFile, Workspace
from prover import ProverError
from prover.session import Document, HoleChanged, HoleStatus, Suggestion
from prover.text import TextEdit, require_holes

APPLY = "lspProver.apply"
APPLY_ALL = "lspProver.applyAll"
SEARCH = "lspProver.search"
SEARCH_LONGER = "lspProver.searchLonger"
STOP = "lspProver.stop"
NEXT = "lspProver.next"
REPAIR = "lspProver.repair"
SHORTEN = "lspProver.shorten"

#: How long a command waits for Lean. A later edit would surprise the user.
_TIMEOUT_SECONDS = 30.0
#: Within this time, a repeated command that finds nothing to do is treated as a double click.
_REPEAT_SECONDS = 10.0
_POLL_SECONDS = 0.05
_LONGER_TIMEOUT_FACTOR = 3


class _NothingToApply(ProverError):
    """No hole is at the position, or no hole has a proof."""


class _Position(BaseModel):
    line: int = Field(ge=0, lt=2**31)
    character: int = Field(ge=0, lt=2**31)


class Target(BaseModel):
    """A file, and a hole in it: by the id that an action or a lens gave, or the one nearest to a position."""

    uri: str
    hole: int | None = None
    position: _Position | None = None
    #: The proof that the user saw, and whether they accept one with unproved dependencies.
    proof: str | None = None
    allow_unproved: bool = False
    allow_breakage: bool = False
    #: Whether the proof's lemmas become declarations above its theorem.
    declares_lemmas: bool = False


class Commands:
    def __init__(self, server: EditorConnection, workspace: Workspace, progress: Progress) -> None:
        self._server, self._workspace, self._session = server, workspace, workspace.session
        self._repairs = repair.RepairRunner(self._session, progress)
        #: The commands that are preparing an edit, and the last one that sent one, with its time.
        self._running: list[tuple[str, Target]] = []
        self._last_edit: tuple[tuple[str, Target], float] | None = None
        self.handlers: dict[str, Callable[[OpenFile, Document, Target], Awaitable[None]]] = {
            APPLY: self._apply_proof,
            APPLY_ALL: self._apply_all_proofs,
            SEARCH: self._start_search,
            SEARCH_LONGER: functools.partial(self._start_search, timeout_factor=_LONGER_TIMEOUT_FACTOR),
            STOP: self._stop_search,
            NEXT: self._show_next_proof,
            REPAIR: functools.partial(self._rewrite_proof, rewrite=repair.REPAIR),
            SHORTEN: functools.partial(self._rewrite_proof, rewrite=repair.SHORTEN),
        }

    async def run_command(self, name: str, *arguments: Any) -> None:
        try:
            target = Target.model_validate(arguments[0] if arguments else None)
        except ValidationError as error:
            raise JsonRpcInvalidParams(str(error)) from None
        file, command = self._workspace.get_file(target.uri), (name, target)
        is_edit = name in (APPLY, APPLY_ALL)
        if is_edit and command in self._running:
            return
        self._running.append(command)
        try:
            if file is None or file.document is None:
                reason = file and file.settings_error
                raise ProverError(reason or "This file is not searched: it is excluded, or belongs to a dependency.")
            self._session.refresh_document(file.document)
            await self.handlers[name](file, file.document, target)
            if is_edit:
                self._last_edit = command, time.monotonic()
        except ProverError as error:
            last_command, sent_at = self._last_edit or (None, 0)
            is_repeat = last_command == command and time.monotonic() - sent_at < _REPEAT_SECONDS
            if not (is_repeat and isinstance(error, _NothingToApply | HoleChanged)):
                self._server.show_message(str(error), types.MessageType.Info)
        finally:
            self._running.remove(command)

    async def _apply_proof(self, file: OpenFile, document: Document, target: Target) -> None:
        async with lock_for_edit(self._server, file):
            hole = await self._find_hole(file, document, target)
        if hole.state == "idle":
            await self._search_and_wait(document, hole.id)
        select = functools.partial(_select_suggestion, target=target)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        async with lock_for_edit(self._server, file):
            text = None
            while text != file.positions.text:
                if file.document is not document:
                    raise HoleChanged
                timeout_seconds = max(0, deadline - time.monotonic())
                arguments = document, hole.id, select, timeout_seconds
                if target.declares_lemmas:
                    text, lemmas = await asyncio.to_thread(self._session.get_new_lemmas, *arguments)
                    fill, insertions, is_partial = lemmas.fill, [lemmas.insertion], False
                else:
                    text, suggestion = await asyncio.to_thread(self._session.get_edit, *arguments)
                    fill, insertions, is_partial = suggestion.edit, [], bool(suggestion.cases)
            await self._send_proofs(file, [fill], "Reduce this sorry" if is_partial else "Prove this sorry", insertions)

    async def _search_and_wait(self, document: Document, hole_id: int) -> None:
        self._session.start_search(document, hole_id)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while self._session.get_hole(document, hole_id).is_pending and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    async def _apply_all_proofs(self, file: OpenFile, document: Document, target: Target) -> None:
        async with lock_for_edit(self._server, file):
            await asyncio.to_thread(self._session.wait_until_loaded, document, _TIMEOUT_SECONDS)
            text, suggestions = await asyncio.to_thread(
                self._session.get_edits, document, allow_unproved=target.allow_unproved
            )
            if text != file.positions.text:
                raise ProverError("The file changed while its proofs were checked together. Try again.")
            best = (hole.suggestions[0] for hole in file.get_holes() if hole.suggestions)
            breakage = next(filter(None, (suggestion.breakage for suggestion in best)), None)
            if suggestions:
                await self._send_proofs(
                    file, [suggestion.edit for suggestion in suggestions.values()], "Fill every proved hole"
                )
            if breakage:
                raise ProverError(f"A proof was not applied, since {format_breakage(breakage)}")
            if not suggestions:
                raise _NothingToApply("No hole in this file has a proof yet.")

    async def _send_proofs(
        self, file: OpenFile, fills: Sequence[TextEdit], label: str, insertions: Sequence[TextEdit] = ()
    ) -> None:
        require_holes(file.positions.text, fills)
        await send_edits(self._server, file, [*insertions, *fills], label)
        if (status := file.get_status()) and status.has_stale_imports:
            warning = "The proof was checked against imports that are out of date. Run `lake build`."
            self._server.show_message(warning, types.MessageType.Warning)

    async def _start_search(
        self, file: OpenFile, document: Document, target: Target, timeout_factor: float = 1
    ) -> None:
        is_whole_file = target.hole is None and target.position is None
        hole_id = None if is_whole_file else (await self._find_hole(file, document, target)).id
        self._session.start_search(document, hole_id, timeout_factor=timeout_factor)

    async def _stop_search(self, file: OpenFile, document: Document, target: Target) -> None:
        self._session.stop_search(document, target.hole)
        if target.hole is None:
            self._repairs.cancel_repair(document)

    async def _show_next_proof(self, file: OpenFile, document: Document, target: Target) -> None:
        starts = [hole.span[0] for hole in file.get_holes() if hole.state == "proved"]
        if not starts:
            raise ProverError("No hole in this file has a proof yet.")
        cursor_offset = _get_offset(file, target)
        start = next((start for start in starts if start > cursor_offset), starts[0])
        selection = file.positions.to_range(start, start)
        # An editor that does not declare the capability may still support it.
        if self._server.get_capability("window.show_document.support") is not False:
            params = types.ShowDocumentParams(file.uri, take_focus=True, selection=selection)
            with contextlib.suppress(JsonRpcException):
                if (await self._server.window_show_document_async(params)).success:
                    return
        raise ProverError(f"The next proved hole is on line {selection.start.line + 1}.")

    async def _rewrite_proof(self, file: OpenFile, document: Document, target: Target, rewrite: repair.Rewrite) -> None:
        text, edit = await self._repairs.run_repair(document, _get_offset(file, target), rewrite)
        async with lock_for_edit(self._server, file):
            if file.positions.text != text:
                raise ProverError(f"The proof was not {rewrite.participle}, as the file changed.")
            await send_edits(self._server, file, [edit], rewrite.title)

    async def _find_hole(self, file: OpenFile, document: Document, target: Target) -> HoleStatus:
        def find_matches() -> list[HoleStatus]:
            if target.hole is not None:
                try:
                    return [self._session.get_hole(document, target.hole)]
                except HoleChanged:
                    return []
            offset = _get_offset(file, target)
            holes = file.get_holes(file.positions.get_line_span(offset)) if target.position else []
            return sorted(holes, key=lambda hole: max(hole.span[0] - offset, offset - hole.span[1]))

        matches = find_matches()
        if not matches and not self._session.get_status(document).is_loaded:
            await asyncio.to_thread(self._session.wait_until_loaded, document, _TIMEOUT_SECONDS)
            matches = find_matches()
        if matches:
            return matches[0]
        raise _NothingToApply("No sorry on this line stands for a proof.") if target.hole is None else HoleChanged


def _select_suggestion(hole: HoleStatus, target: Target) -> Suggestion:
    """The suggestion that the user saw, or else the best one that they accept."""
    partial_proof = hole.partial_proof
    candidates = [partial_proof] if partial_proof and target.proof == partial_proof.text else hole.suggestions
    if not candidates:
        raise ProverError(f"There is no proof to apply. {format_summary(hole)}")
    remedy = "To apply it, use its quick fix or its lens."
    accepted = [candidate for candidate in candidates if target.allow_unproved or not candidate.unproved_dependencies]
    if not accepted:
        raise ProverError(f"The only proof uses unproved {', '.join(candidates[0].unproved_dependencies)}. {remedy}")
    suggestion = next((candidate for candidate in accepted if candidate.text == target.proof), accepted[0])
    if suggestion.breakage and not target.allow_breakage:
        raise ProverError(f"The proof was not applied, since {format_breakage(suggestion.breakage)}. {remedy}")
    return suggestion


def _get_offset(file: OpenFile, target: Target) -> int:
    position = target.position
    return file.positions.to_offset(types.Position(position.line, position.character)) if position else -1
