"""Small edits that may leave a proof valid: they merge two steps, or delete a step, a lemma, a type or a term."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from prover.lean.inspection import Span
from prover.proof.tree import count_tokens
from prover.repair.declaration import Declaration
from prover.repair.edits import delete_argument, delete_steps, get_comments
from prover.repair.segments import selects_goal
from prover.text import TextEdit

_LIST_STEP = re.compile(r"((?:rw|simp only|simp_rw|simp) \[).+(\](?: at [^\n;<]+)?)", re.DOTALL)
_INTRO_STEP = re.compile(r"(r?intro )[^\n;:|<]+()")
#: Without its group, `simp` uses the default lemmas.
_SIMP_RESTRICTIONS = (re.compile(r"\bsimp(?:a|_all)?( only \[[^\[\]]*\])"), re.compile(r"\bsimp(?:a|_all)?( only) \["))
#: The text before and after a type that Lean may infer from the term that follows it.
_TYPE_PREFIX, _TYPE_SUFFIX = (
    re.compile(r"\b(?:have|obtain|replace)\b[^:\n]*?( :\s+)\Z"),
    re.compile(r"\s+:=(?!\s*by\b)"),
)
#: A term after one of these needs no parentheses.
_TERM_PREFIXES = ("⟨", ", ", "=> ", ":= ")
_SHORT_TERMS = ("_", "rfl", "by omega", "by simp", "by simp_all")
_STATEMENT_END = re.compile(r":=|\bfrom\b|[^,>\s]\s+by\b")
_FIRST_ARM = re.compile(r"(?:induction|cases|fun_induction|fun_cases) [^|]*?\n( *)(?=\| )")
_WILDCARD_TACTICS = ("trivial", "simp_all", "grind")
#: Mathlib's limit.
_MAX_LINE_LENGTH = 100


def generate_trimming_edits(declaration: Declaration) -> Iterator[TextEdit]:
    """The caller must drop an edit that removes a comment or adds tokens."""
    for block in declaration.blocks:
        yield from filter(None, (_merge_steps(declaration, *pair) for pair in itertools.pairwise(block)))
        for index, step in enumerate(block if len(block) > 1 else ()):
            if not selects_goal(declaration.get_text(step)):
                yield delete_steps(declaration, block, index, index)
        yield from (edit for step in block for edit in _merge_arms(declaration, step))
        if len(block) > 2:
            yield delete_steps(declaration, block, 0, len(block) - 2)
    text = declaration.source.text
    deletions = (delete_argument(declaration, span) for span in declaration.arguments)
    # `rw` requires a list.
    yield from (edit for edit in deletions if not text.endswith("rw", 0, edit.start))
    for pattern, proof in itertools.product(_SIMP_RESTRICTIONS, declaration.proofs):
        yield from (TextEdit(*match.span(1), "") for match in pattern.finditer(text, *proof))
    steps = sorted((step for block in declaration.blocks for step in block), key=lambda step: step.length)
    excluded = {*declaration.arguments, *steps}
    # The outermost node at an offset comes first.
    for node in {node.start: node for node in declaration.syntax_nodes[::-1]}.values():
        yield from _shorten_term(declaration, node, steps) if node not in excluded else ()


def _shorten_term(declaration: Declaration, node: Span, steps: Sequence[Span]) -> Iterator[TextEdit]:
    """`steps` are sorted by length. A part of a statement stays, since it is written for the reader."""
    text = declaration.source.text
    end = next((step.end for step in steps if step.contains_span(node)), declaration.span.end)
    if _TYPE_SUFFIX.match(text, node.end):
        if prefix := _TYPE_PREFIX.search(text, declaration.span.start, node.start):
            yield TextEdit(prefix.start(1), node.end, "")
    elif _STATEMENT_END.search(text, node.end - 1, end):
        return
    elif text.endswith(_TERM_PREFIXES, 0, node.start):
        yield from (TextEdit(*node, term) for term in _SHORT_TERMS)
    elif text[node.start] in "(⟨":
        yield from (TextEdit(*node, f"({term})" if " " in term else term) for term in _SHORT_TERMS)


def _merge_arms(declaration: Declaration, step: Span) -> Iterator[TextEdit]:
    """The shortest arms of `induction` or `cases` become `| _ => tactic`. At most three arms stay."""
    if not (first := _FIRST_ARM.match(declaration.source.text, *step)):
        return
    span, newline = Span(first.end(), step.end), declaration.source.get_line_ending(step.start) + first[1]
    arms = re.split(rf"{newline}(?=\| )", declaration.get_text(span))
    for kept_count in range(1, min(4, len(arms) - 1)):
        kept = sorted(arms, key=count_tokens)[-kept_count:]
        bodies = Counter(arm.partition("=>")[2].strip() for arm in arms if arm not in kept)
        for tactic in dict.fromkeys([bodies.most_common(1)[0][0], *_WILDCARD_TACTICS]):
            if "\n" not in tactic:
                yield TextEdit(*span, newline.join([*(arm for arm in arms if arm in kept), f"| _ => {tactic}"]))


def _merge_steps(declaration: Declaration, first: Span, second: Span) -> TextEdit | None:
    """`rw [a] at h` and `rw [b] at h` become `rw [a, b] at h`."""
    for pattern, separator in ((_LIST_STEP, ", "), (_INTRO_STEP, " ")):
        left, right = (pattern.fullmatch(declaration.get_text(span)) for span in (first, second))
        if left and right and left.groups() == right.groups():
            gap = Span(first.start + left.start(2), second.start + right.end(1))
            rest_of_line = declaration.source.text[gap.end : gap.end + _MAX_LINE_LENGTH].splitlines()[0]
            line_length = declaration.source.get_column_index(gap.start) + len(separator + rest_of_line)
            if line_length <= _MAX_LINE_LENGTH and not get_comments(declaration, gap):
                return TextEdit(*gap, separator)
    return None
