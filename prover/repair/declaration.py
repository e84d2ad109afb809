"""One version of a command: its source text together with Lean's outline of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prover.cancellation import CancellationToken
from prover.lean.inspection import Block, CommandOutline, Comparison, Diagnostic, Inspector, Span
from prover.text import SourceText, TextEdit


@dataclass(frozen=True)
class Declaration(CommandOutline):
    source: SourceText
    #: It ends at the start of the next command.
    span: Span

    def get_text(self, span: Span) -> str:
        return self.source.text[span.start : span.end]

    @property
    def sorry_count(self) -> int:
        return len(self.source.find_sorries_between(*self.span))

    def is_in_proof(self, span: Span) -> bool:
        return any(proof.contains_span(span) for proof in self.proofs)

    def find_failing_steps(self, error: Diagnostic) -> list[tuple[Block, int]]:
        """The blocks around `error`, innermost first, each with its step's index: `len(block)` for unsolved goals."""
        span = error.span
        # Lean reports unsolved goals on the block together with its opening token (`by`, `·`), or on its closing brace.
        if self.get_text(span) == "}":
            preceding = (block for block in self.blocks if block[-1].end <= span.start)
            unsolved = [b for b in preceding if not self.get_text(Span(b[-1].end, span.start)).strip(" \r\n;")]
        else:
            unsolved = [block for block in self.blocks if span.start < block[0].start and block[-1].end == span.end]
        steps = [(block, len(block)) for block in unsolved[:1] if error.unsolved_goal_count]
        for block in reversed(self.blocks):
            steps += [(block, index) for index, step in enumerate(block) if step.contains_span(span)]
        return steps


@dataclass(frozen=True)
class EditedDeclaration(Declaration):
    #: With the version that was edited.
    comparison: Comparison

    @property
    def new_errors(self) -> list[Diagnostic]:
        return [self.errors[index] for index in self.comparison.new_errors]


def inspect_declaration(
    inspector: Inspector, source: SourceText, start: int, cancellation: CancellationToken
) -> Declaration:
    outline = inspector.inspect_command(source, start, cancellation)
    return _narrow_errors(Declaration(**vars(outline), source=source, span=Span(start, outline.end)))


def inspect_change(
    inspector: Inspector,
    old: Declaration,
    change: Sequence[TextEdit],
    cancellation: CancellationToken,
    allowed_names: Sequence[str] = (),
    *,
    repairs_first_error: bool = False,
) -> EditedDeclaration:
    """With `repairs_first_error`, that error of `old` counts as new if it remains."""
    start, baseline = old.span.start, old.baseline | {"errors": old.baseline["errors"][repairs_first_error:]}
    source, outline, comparison = inspector.inspect_edits(
        old.source, start, baseline, change, cancellation, allowed_names
    )
    span = Span(start, outline.end)
    return _narrow_errors(EditedDeclaration(**vars(outline), source=source, span=span, comparison=comparison))


def _narrow_errors[T: Declaration](declaration: T) -> T:
    return replace(declaration, errors=tuple(_narrow_error(declaration, error) for error in declaration.errors))


def _narrow_error(declaration: Declaration, error: Diagnostic) -> Diagnostic:
    """Lean reports a mismatch in the term of a `match` arm on the whole arm, which no hole can replace."""
    if error.first_line != "Type mismatch" or not declaration.get_text(error.span).startswith("|"):
        return error
    terms = (node for node in declaration.syntax_nodes if node.end == error.span.end and node.start > error.span.start)
    return replace(error, span=min(terms, default=error.span))


def join_spans(spans: Sequence[Span]) -> Span:
    return Span(spans[0].start, spans[-1].end)
