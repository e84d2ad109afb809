"""Sends edits to the editor: one at a time for each file, and each for one version of its text."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from lsp_prover.lsp.connection import EditorConnection
from lsp_prover.lsp.workspace import OpenFile
from prover import ProverError
from prover.text import TextEdit

#: The time for which an editor may delay the `didChange` of an edit that it has applied.
_CHANGE_TIMEOUT_SECONDS = 5.0


@contextlib.asynccontextmanager
async def lock_for_edit(server: EditorConnection, file: OpenFile) -> AsyncIterator[None]:
    """Within the block, the server's text of `file` includes every edit that it has sent."""
    # Without a version, an edit is applied to the wrong text if the user types while it is in transit.
    if server.get_capability("workspace.apply_edit") is False or not server.get_capability(
        "workspace.workspace_edit.document_changes"
    ):
        raise ProverError(
            "This editor does not support versioned edits (`documentChanges`). Copy the proof from its hover."
        )
    async with file.edit_lock:
        try:
            await asyncio.wait_for(file.is_current.wait(), _CHANGE_TIMEOUT_SECONDS)
        except TimeoutError:
            raise ProverError(
                "The editor has not reported the last edit yet. Try again after the next change."
            ) from None
        yield


async def send_edits(server: EditorConnection, file: OpenFile, edits: Sequence[TextEdit], label: str) -> None:
    """`edits` must be for the current text. The caller holds `lock_for_edit`."""
    changes = [types.TextEdit(file.positions.to_range(edit.start, edit.end), edit.text) for edit in edits]
    identifier = types.OptionalVersionedTextDocumentIdentifier(file.uri, file.version)
    edit = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(identifier, changes)])
    file.is_current.clear()
    try:
        result = await server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, label))
    except JsonRpcException as error:
        result = types.ApplyWorkspaceEditResult(applied=False, failure_reason=error.message)
    if not result.applied:
        file.is_current.set()
        reason = (result.failure_reason or "the file may have changed meanwhile").rstrip(".")
        raise ProverError(f"The editor did not apply the proof: {reason}. Try again.")
