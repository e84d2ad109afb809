"""A hole's state as text, for the editor and the command line."""

from collections.abc import Sequence

from prover.session import Breakage, Counterexample, HoleStatus, Suggestion
from prover.text import measure_common_affixes

_MAX_WIDTH = 80
SKIPPED = "Left open on purpose"
STALE = " (imports out of date)"


def format_proof(suggestion: Suggestion, others: Sequence[Suggestion] = ()) -> str:
    """A proof on one line. A long prefix that it shares with one of `others` is omitted."""
    text = _join_lines(suggestion)
    if len(text) <= _MAX_WIDTH:
        return text
    prefix_length = max((measure_common_affixes(text, _join_lines(other))[0] for other in others), default=0)
    if prefix_length > _MAX_WIDTH // 2:
        text = "… " + text[text.rfind(" ", 0, prefix_length) + 1 :]
    suffix = f" ({len(suggestion.script)} lines)" if len(suggestion.script) > 1 else ""
    return (text if len(text + suffix) <= _MAX_WIDTH else text[: _MAX_WIDTH - len(suffix) - 2].rstrip() + " …") + suffix


def format_first_line(suggestion: Suggestion) -> str:
    """For output that has the whole proof elsewhere. Joining its lines would lose their structure."""
    line_count = len(suggestion.script)
    return suggestion.text if line_count <= 1 else f"{suggestion.script[0]} … ({line_count} lines)"


def _join_lines(suggestion: Suggestion) -> str:
    text = suggestion.script[0] if suggestion.script else ""
    for line in map(str.strip, suggestion.script[1:]):
        text += (" " if text.endswith(("=>", " with", " by")) or line.startswith(("·", "|")) else "; ") + line
    return " ".join(text.split())


def format_title(suggestion: Suggestion, others: Sequence[Suggestion] = (), *, is_stale: bool = False) -> str:
    """`is_stale` says that Lean checked `suggestion` against imports that have changed since they were built."""
    verb = "Reduce" if suggestion.cases else "Prove"
    if suggestion.unproved_dependencies:
        action = f"Prove using unproved {', '.join(suggestion.unproved_dependencies)}"
    else:
        action = verb if suggestion.breakage else f"{verb} this sorry"
    if suggestion.breakage:
        action += f", breaking {suggestion.breakage.command} on line {suggestion.breakage.line}"
    detail = format_cases(suggestion.cases) if suggestion.cases else format_proof(suggestion, others)
    if suggestion.assumed_lemma:
        detail = f"only {suggestion.assumed_lemma} is left"
    return f"{action}{STALE * is_stale}: {detail}"


def format_breakage(breakage: Breakage) -> str:
    return f"it would break {breakage.command} on line {breakage.line}: {breakage.message}"


def format_cases(counts: tuple[int, int]) -> str:
    return "{} of {} cases proved".format(*counts)


def format_counterexample(counterexample: Counterexample) -> str:
    values = counterexample.format_values() or "the goal is false as it stands"
    scope = "" if counterexample.is_whole else ". This step's goal is false; the theorem may not be."
    return f"Counterexample: {values}{scope}"


def format_summary(hole: HoleStatus) -> str:
    match hole.state:
        case "proved" | "conditional":
            return format_title(hole.suggestions[0], is_stale=hole.has_stale_imports)
        case "refuted":
            assert hole.counterexample
            return format_counterexample(hole.counterexample) + STALE * hole.has_stale_imports
        case "queued":
            return "Queued behind Lean's own server" if hole.is_throttled else "Queued"
        case "searching":
            return f"Searching… {hole.elapsed_seconds or 0:.0f} s"
        case "checking":
            return "Checking the proof again…"
        case "gave up" if hole.search_error:
            return f"Failed: {hole.search_error}"
        case "gave up":
            return "Gave up" if hole.elapsed_seconds is None else f"Gave up after {hole.elapsed_seconds:.0f} s"
        case "idle":
            return "Stopped" if hole.is_stopped else "Not searched"
        case "skipped":
            return SKIPPED
        case "unreached":
            return "Lean has no goal here: fix the error before it" + (
                f" ({hole.lean_error})" if hole.lean_error else ""
            )
