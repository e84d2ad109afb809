"""Code actions, lenses and diagnostics. Each carries a command and no edit: the text may change before it is used."""

from collections.abc import Iterator, Sequence
from typing import Any

from lsprotocol import types

from lsp_prover.describe import STALE, format_proof, format_summary, format_title
from lsp_prover.lsp import commands
from lsp_prover.lsp.positions import serialize_position
from lsp_prover.lsp.repair import REPAIR, SHORTEN
from lsp_prover.lsp.workspace import OpenFile
from prover.session import HoleState, HoleStatus, Suggestion, count_new_lemmas

DIAGNOSTIC_SOURCE = "lsp-prover"
SHORTEN_KIND = types.CodeActionKind.RefactorRewrite
_MAX_HOLES_PER_REQUEST = 10
#: The command of a lens without a proof, and the suffix of its title.
_LENS_COMMANDS: dict[HoleState, tuple[str, str]] = {
    "queued": (commands.SEARCH, ""),
    "idle": (commands.SEARCH, " · search"),
    "searching": (commands.STOP, " · stop"),
    "checking": (commands.APPLY, ""),
    "gave up": (commands.SEARCH_LONGER, " · search longer"),
}


def get_code_actions(file: OpenFile, request: types.CodeActionParams) -> list[types.CodeAction]:
    status = file.get_status()
    if file.document is None or status is None or status.error:
        return []
    start, end = map(file.positions.to_offset, (request.range.start, request.range.end))
    line_start, line_end = file.positions.get_line_span(start)
    holes = file.get_holes((start, end))
    # In Neovim the cursor is seldom on the word itself.
    if not holes and len(on_line := file.get_holes((line_start, line_end))) == 1:
        holes = on_line
    actions = [action for hole in holes[:_MAX_HOLES_PER_REQUEST] for action in _get_hole_actions(file, hole)]
    if unread := [span for span in status.unread_spans if span[0] <= max(end, line_end) and line_start <= span[1]]:
        nearest = min(unread, key=lambda span: max(span[0] - start, start - span[1]))
        actions.append(_create_action(_create_search_command("Search for a proof now", file, nearest[0])))
    # The request is the only source of the diagnostics of Lean's own server.
    if diagnostic := next(filter(_is_repairable, request.context.diagnostics), None):
        position = serialize_position(diagnostic.range.start)
        actions.append(_create_action(_create_command(REPAIR.title, commands.REPAIR, file, position=position)))
    if holes and (proved_count := file.session.count_states(file.document)["proved"]):
        title = f"Fill every proved hole in the file ({proved_count}){STALE * status.has_stale_imports}"
        actions.append(_create_action(_create_command(title, commands.APPLY_ALL, file)))
    return actions


def get_shorten_actions(
    file: OpenFile, request: types.CodeActionParams, *, has_quick_fixes: bool
) -> list[types.CodeAction]:
    """Any position may be in a proof, so only an explicit request gets the action."""
    if kinds := request.context.only:
        is_requested = types.CodeActionKind.Refactor in kinds or SHORTEN_KIND in kinds
    else:
        is_requested = request.context.trigger_kind == types.CodeActionTriggerKind.Invoked and not has_quick_fixes
    command = _create_command(SHORTEN.title, commands.SHORTEN, file, position=serialize_position(request.range.start))
    return [types.CodeAction(command.title, SHORTEN_KIND, command=command)] if is_requested and file.document else []


def get_lenses(file: OpenFile) -> list[types.CodeLens]:
    status = file.get_status()
    if status is None or status.error or not file.shows_lenses:
        return []
    lenses = [
        types.CodeLens(file.positions.to_range(*span), _create_search_command("Not searched · search", file, span[0]))
        for span in status.unread_spans
    ]
    for hole in file.get_holes():
        if hole.state in ("proved", "conditional"):
            command = _create_apply_command(file, hole, hole.suggestions[0])
            command.tooltip = hole.suggestions[0].text
        elif hole.state in _LENS_COMMANDS:
            name, suffix = _LENS_COMMANDS[hole.state]
            command = _create_command(format_summary(hole) + suffix, name, file, hole=hole.id)
        else:
            continue
        lenses.append(types.CodeLens(file.positions.to_range(*hole.span), command))
    return lenses


def get_error_diagnostic(file: OpenFile, error: str) -> dict[str, Any]:
    status = file.get_status()
    spans = status.source.sorries if status else []
    return _create_diagnostic(file, spans[0] if spans else (0, 0), error, types.DiagnosticSeverity.Warning)


def get_hole_diagnostic(file: OpenFile, hole: HoleStatus) -> dict[str, Any] | None:
    if hole.state == "proved":
        message = f"Proof found{STALE * hole.has_stale_imports}: {format_proof(hole.suggestions[0])}"
        return _create_diagnostic(file, hole.span, message, types.DiagnosticSeverity.Hint)
    if hole.state == "refuted" or hole.search_error:
        return _create_diagnostic(file, hole.span, format_summary(hole), types.DiagnosticSeverity.Warning)
    return None


def _is_repairable(diagnostic: types.Diagnostic) -> bool:
    """In LSP, a diagnostic without a severity is an error."""
    return (
        diagnostic.severity in (None, types.DiagnosticSeverity.Error) or "` has been deprecated" in diagnostic.message
    )


def _create_diagnostic(
    file: OpenFile, span: tuple[int, int], message: str, severity: types.DiagnosticSeverity
) -> dict[str, Any]:
    """LSP's `Diagnostic`, as JSON."""
    start, end = (serialize_position(file.positions.to_position(offset)) for offset in span)
    return {
        "range": {"start": start, "end": end},
        "message": message,
        "severity": severity,
        "source": DIAGNOSTIC_SOURCE,
    }


def _get_hole_actions(file: OpenFile, hole: HoleStatus) -> Iterator[types.CodeAction]:
    for index, suggestion in enumerate(hole.suggestions):
        is_preferred = index == 0 and hole.state == "proved" and not hole.has_stale_imports
        yield _create_action(
            _create_apply_command(file, hole, suggestion, hole.suggestions[:index]), is_preferred=is_preferred
        )
    if hole.suggestions and (count := count_new_lemmas(hole.suggestions[0])):
        title = f"Prove this sorry with {count} new lemma{'s' * (count > 1)}{STALE * hole.has_stale_imports}"
        target = {"hole": hole.id, "proof": hole.suggestions[0].text, "declares_lemmas": True}
        yield _create_action(_create_command(title, commands.APPLY, file, **target))
    if hole.partial_proof:
        yield _create_action(_create_apply_command(file, hole, hole.partial_proof))
    if hole.state in ("gave up", "conditional"):
        yield _create_action(_create_command("Search longer for a proof", commands.SEARCH_LONGER, file, hole=hole.id))
    elif hole.state in ("idle", "queued"):
        yield _create_action(_create_command("Search for a proof now", commands.SEARCH, file, hole=hole.id))


def _create_search_command(title: str, file: OpenFile, offset: int) -> types.Command:
    position = serialize_position(file.positions.to_position(offset))
    return _create_command(title, commands.SEARCH, file, position=position)


def _create_apply_command(
    file: OpenFile, hole: HoleStatus, suggestion: Suggestion, others: Sequence[Suggestion] = ()
) -> types.Command:
    return _create_command(
        format_title(suggestion, others, is_stale=hole.has_stale_imports),
        commands.APPLY,
        file,
        hole=hole.id,
        proof=suggestion.text,
        allow_unproved=bool(suggestion.unproved_dependencies),
        allow_breakage=bool(suggestion.breakage),
    )


def _create_command(title: str, name: str, file: OpenFile, **target: Any) -> types.Command:
    # VS Code draws `$(name)` as an icon, and Lean's quotations are written that way.
    return types.Command(title.replace("$(", "$\u200b("), name, arguments=[{"uri": file.uri, **target}])


def _create_action(command: types.Command, *, is_preferred: bool = False) -> types.CodeAction:
    return types.CodeAction(command.title, types.CodeActionKind.QuickFix, command=command, is_preferred=is_preferred)
