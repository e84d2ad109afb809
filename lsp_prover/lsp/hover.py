"""The hover of a hole."""

from collections.abc import Iterator, Sequence

from lsprotocol import types

from lsp_prover.describe import format_breakage, format_counterexample, format_summary, format_title
from lsp_prover.lsp.markup import Markdown, PlainText
from lsp_prover.lsp.workspace import OpenFile
from prover.session import HoleStatus

_MAX_GOAL_LINES, _MAX_GOAL_COUNT = 30, 3
_MARKUPS = {types.MarkupKind.Markdown: Markdown(), types.MarkupKind.PlainText: PlainText()}


def get_hover(file: OpenFile, offset: int, formats: Sequence[types.MarkupKind]) -> types.Hover | None:
    """`formats` are those that the editor reads, best first."""
    if (status := file.get_status()) is None:
        return None
    kind = next((kind for kind in formats if kind in _MARKUPS), None)
    markup = _MARKUPS[kind or types.MarkupKind.Markdown]
    span = next((span for span in status.source.sorries if span[0] <= offset <= span[1]), None)
    if span and status.error:
        text = markup.escape_text(status.error)
    elif holes := file.get_holes((offset, offset)):
        span, text = holes[0].span, _format_hole(holes[0], markup)
    elif span and not status.is_loaded:
        text = f"queued. {status.activity}" if status.is_busy else "not searched"
    else:
        return None
    text = f"{markup.format_strong('lsp-prover')}: {text}"
    # A bare string is Markdown in every version of LSP.
    return types.Hover(types.MarkupContent(kind, text) if kind else text, file.positions.to_range(*span))


def _format_hole(hole: HoleStatus, markup: PlainText) -> str:
    if hole.state in ("unreached", "skipped"):
        return markup.escape_text(format_summary(hole))
    state = {"conditional": "no unconditional proof", "idle": format_summary(hole).lower()}.get(hole.state, hole.state)
    parts = [f"{state} · {hole.elapsed_seconds or 0:.1f} s, {hole.tactic_count:,} tactics tried"]
    if hole.has_stale_imports:
        parts.append("The imports are out of date, and their last build is used. Run `lake build`.")
    for index, suggestion in enumerate(hole.suggestions):
        if suggestion.breakage:
            parts.append(markup.escape_text(f"It compiles, but {format_breakage(suggestion.breakage)}"))
        if suggestion.unproved_dependencies:
            parts.append(f"Using unproved {markup.escape_text(', '.join(suggestion.unproved_dependencies))}:")
        elif index:
            parts.append("Or:")
        parts.append(markup.format_code(suggestion.text))
    if hole.state == "refuted" and hole.counterexample:
        parts.append(markup.escape_text(format_counterexample(hole.counterexample)))
        parts += (
            markup.format_code(f"{side}\n  -- evaluates to\n{value}") for side, value in hole.counterexample.sides
        )
    elif not hole.has_unconditional_proof:
        parts += _format_progress(hole, markup)
    for goal in hole.goals[:_MAX_GOAL_COUNT]:
        parts += ["Goal:", markup.format_code(_truncate_goal(goal.text))]
    if hole.search_error:
        parts.append(markup.escape_text(hole.search_error))
    return "\n\n".join(parts)


def _format_progress(hole: HoleStatus, markup: PlainText) -> Iterator[str]:
    if hole.partial_proof:
        yield markup.escape_text(format_title(hole.partial_proof))
        yield markup.format_code(hole.partial_proof.text)
    if hole.best_path:
        yield from ("Most promising so far:", markup.format_code("\n".join(hole.best_path)))
    if hole.hints.stuck_goal:
        yield from ("It is blocked by:", markup.format_code(_truncate_goal(hole.hints.stuck_goal)))
    if hole.hints.premises:
        yield from ("Premises that may help:", markup.format_code("\n".join(hole.hints.premises)))


def _truncate_goal(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(lines if len(lines) <= _MAX_GOAL_LINES else ["…", *lines[-_MAX_GOAL_LINES:]])
