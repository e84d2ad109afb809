"""Edits that replace the failing text with holes, from the innermost term to the whole proof."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace

from prover.lean.inspection import Block, Diagnostic, Span
from prover.proof.action import has_string_or_comment
from prover.repair.declaration import Declaration, join_spans
from prover.repair.edits import extract_tactics, insert_steps, replace_span, replace_with_holes, skip_trailing_comment
from prover.repair.names import parse_unknown_name
from prover.text import TextEdit

_MISSING_CASE = re.compile(r"Alternative `(.+)` has not been provided")
_ARM_INDENTATION = re.compile(r"(?<=\n) *(?=\|)")
#: The number of enclosing terms, between two blocks, that each get a template.
_MAX_ENCLOSING_TERMS = 2
#: A block with more unsolved goals than this is truncated at an earlier step.
MAX_GOALS = 6
#: For the removed steps that a search gets as extra tactics: their number, and the characters in one.
_MAX_EXTRA_TACTICS, _MAX_TACTIC_LENGTH = 10, 1200


@dataclass(frozen=True)
class HoleTemplate:
    edit: TextEdit
    #: The existing proof of the hole's goal, if the hole replaces a term or a suffix of a block.
    replaced_span: Span | None = None
    #: That block, and the index at which the suffix starts.
    truncation: tuple[Block, int] | None = None
    #: Its relative share of the search time. With 0, its holes are not searched.
    weight: float = 0


def generate_templates(declaration: Declaration, error: Diagnostic) -> list[HoleTemplate]:
    failing_steps, inner = declaration.find_failing_steps(error), error.span
    templates = list(_generate_missing_case(declaration, error))
    fallbacks: list[HoleTemplate] = []
    for depth, (block, index) in enumerate(failing_steps):
        if index < len(block):
            term_count = _MAX_ENCLOSING_TERMS if depth == 0 else 1
            templates += _generate_term_templates(declaration, error, inner, block[index])[:term_count]
            templates += _generate_step_templates(declaration, block, index)
        goal_count = error.unsolved_goal_count if index == len(block) else 1
        if goal_count <= MAX_GOALS:
            templates.append(truncate_block(declaration, block, index, goal_count, weight=1 if depth == 0 else 0.2))
        if index > 1:
            templates.append(truncate_block(declaration, block, index - 1))
        if index > 0:
            weight = 0.6 if depth in (0, len(failing_steps) - 1) else 0.3
            templates.append(truncate_block(declaration, block, 0, weight=weight))
        fallbacks += [truncate_block(declaration, block, earlier) for earlier in range(index - 2, 0, -1)]
        inner = join_spans(block)
    for proof in declaration.proofs:
        terms = _generate_term_templates(declaration, error, inner, proof) if proof.contains_span(inner) else []
        templates += terms[:-1][:_MAX_ENCLOSING_TERMS] + [replace(term, weight=1) for term in terms[-1:]]
    if not declaration.is_in_proof(error.span):
        # Lean reports kernel errors and failed termination proofs at the declaration's name.
        templates += [truncate_block(declaration, block, 0, weight=1) for block in declaration.blocks[:1]]
    return templates + fallbacks


def truncate_block(
    declaration: Declaration, block: Block, index: int, goal_count: int = 1, weight: float = 0
) -> HoleTemplate:
    replaced_span = join_spans(block[index:]) if index < len(block) else None
    edit = replace_with_holes(declaration, block, index, goal_count)
    return HoleTemplate(edit, replaced_span, (block, index), weight)


def get_removed_tactics(declaration: Declaration, template: HoleTemplate) -> list[str]:
    """The suffixes of the steps that `template` removes, then the single steps. They may apply to a later goal."""
    if not template.truncation:
        return []
    block, index = template.truncation
    steps = [textwrap.dedent(extract_tactics(declaration.source, step)) for step in block[index:]]
    suffixes = ["\n".join(steps[start:]) for start in range(len(steps))]
    tactics = (
        text for text in [*suffixes[:4], *steps] if len(text) <= _MAX_TACTIC_LENGTH and not has_string_or_comment(text)
    )
    return [text for text in dict.fromkeys(tactics) if " " in text and not text.startswith(" ")][:_MAX_EXTRA_TACTICS]


def _generate_missing_case(declaration: Declaration, error: Diagnostic) -> Iterator[HoleTemplate]:
    """Adds an arm to `cases` or `induction` for a new constructor."""
    if match := _MISSING_CASE.match(error.first_line):
        for block, index in declaration.find_failing_steps(error)[:1]:
            step, source = block[index], declaration.source
            arm = _ARM_INDENTATION.search(source.text, *step)
            end = skip_trailing_comment(declaration, step.end)
            indentation = arm[0] if arm else " " * source.get_column_index(step.start)
            text = f"{source.get_line_ending(end)}{indentation}| {match[1]} => sorry"
            yield HoleTemplate(TextEdit(end, end, text), weight=1)


def _generate_step_templates(declaration: Declaration, block: Block, index: int) -> Iterator[HoleTemplate]:
    """A hole before or instead of `block[index]`. The later steps stay, and apply to the remaining goals."""
    hole = "· sorry" if declaration.get_text(block[index]).startswith("·") else "sorry"
    if index or len(block) > 1:
        yield HoleTemplate(insert_steps(declaration, block, index, [hole]), weight=1)
    if index + 1 < len(block):
        yield HoleTemplate(replace_span(declaration, block[index], hole), weight=1)


def _generate_term_templates(
    declaration: Declaration, error: Diagnostic, inner: Span, outer: Span
) -> list[HoleTemplate]:
    """A hole for each term or tactic that contains `inner` and is within `outer`, innermost first."""
    steps = {step for block in declaration.blocks for step in block}
    unknown, get_text = parse_unknown_name(error), declaration.get_text

    def is_replaceable(node: Span) -> bool:
        prefix = get_text(Span(outer.start, node.start)).strip()
        # The template of a step or a block has the same goal, and gives a more readable edit.
        is_redundant = node in steps or (prefix == "exact" and node.end == outer.end)
        is_redundant |= get_text(Span(node.end, outer.end)).lstrip().startswith("<;>")
        is_redundant |= any(
            block[-1].end == node.end and get_text(Span(node.start, block[0].start)).split()[:1] == ["by"]
            for block in declaration.blocks
            if node.contains_span(join_spans(block))
        )
        is_whole_proof = prefix == ":=" or node in declaration.proofs
        # Among identifiers, only a hypothesis has an expected type that its position determines.
        has_unknown_type = (
            node in declaration.local_identifiers and not (unknown and unknown.is_hypothesis) and not is_whole_proof
        )
        is_in_list = any(argument.contains_span(node) for argument in declaration.arguments)
        return not (is_redundant or has_unknown_type or is_in_list)

    enclosing = {node for node in declaration.syntax_nodes if outer.contains_span(node) and node.contains_span(inner)}
    nodes = sorted(filter(is_replaceable, enclosing), key=lambda node: node.length)
    return [HoleTemplate(replace_span(declaration, node, "sorry"), node, weight=0.5) for node in nodes]
