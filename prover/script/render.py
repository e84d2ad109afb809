"""Renders a proof tree as lines of tactics, and names the hypotheses that they use."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from prover.proof.tree import OPEN, ProofTree
from prover.text import split_words

type Script = tuple[str, ...]

BLANK = re.compile(r"(?<![\w?'])_(?![\w'])")
_ENDS_IN_TACTIC = re.compile(r" by [^)⟩\]]*$")
_BINDING_KEYWORDS = ("intro", "funext", "obtain")
_ELIMINATING_KEYWORDS = ("induction", "cases", "fun_induction", "fun_cases")


def render_script(proof: ProofTree, *, alternatives: bool = False) -> Script:
    """With `alternatives`, a case split gets `with | …`, which fails on a constructor with implicit fields."""
    names, inaccessible = _choose_names(proof, frozenset())
    return (*_render_renaming(names), *_render_body(proof, inaccessible, alternatives))


def render_alternatives(scripts: Sequence[Script]) -> Script:
    """One script for a hole with several goals, from one for each."""
    arms = [_prefix_lines("| ", [*script, "done"]) for script in dict.fromkeys(scripts)]
    return ("first", *(line for arm in arms for line in arm))


def render_bullet(lines: Sequence[str]) -> list[str]:
    return _prefix_lines("· ", lines)


def _prefix_lines(marker: str, lines: Sequence[str]) -> list[str]:
    return [marker + lines[0], *("  " + line for line in lines[1:])]


def _render_arm(pattern: str, lines: Sequence[str]) -> list[str]:
    return [f"{pattern} => {lines[0]}"] if len(lines) == 1 else [f"{pattern} =>", *("  " + line for line in lines)]


def _render_renaming(names: list[str]) -> list[str]:
    return [f"rename_i {' '.join(names)}"] if names else []


def _get_used_names(proof: ProofTree) -> set[str]:
    if proof.action is OPEN:
        # Whoever finishes the branch needs its hypotheses by name.
        return set(proof.goal.names)
    below = (_get_used_names(branch) - set(branch.goal.renamed) for branch in proof.branches)
    return set(split_words(proof.action.text)).union(*below)


def _choose_names(proof: ProofTree, inaccessible: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The arguments of `rename_i` at the start of `proof`, and the hypotheses that stay inaccessible."""
    used = _get_used_names(proof)
    unnamed = [name for name in proof.goal.names if name in inaccessible or name in proof.goal.renamed]
    first = next((index for index, name in enumerate(unnamed) if name in used), len(unnamed))
    return [name if name in used else "_" for name in unnamed[first:]], frozenset(unnamed) - used


def _get_binders(proof: ProofTree) -> list[str]:
    used = _get_used_names(proof)
    return [name if name in used else "_" for name in proof.goal.renamed]


def _render_body(proof: ProofTree, inaccessible: frozenset[str], alternatives: bool) -> list[str]:
    action, lines = proof.action, proof.action.text.split("\n")
    if not proof.branches:
        return lines
    named = [_choose_names(branch, inaccessible) for branch in proof.branches]
    bodies = [_render_body(branch, rest, alternatives) for branch, (_, rest) in zip(proof.branches, named, strict=True)]
    renamings = [names for names, _ in named]
    if action.lemma and proof.branches[0].action is OPEN:
        signature = replace(action.lemma, cleared=()).signature
        return [f"have {signature} := sorry", *_render_renaming(renamings[1]), *bodies[1]]
    if action.lemma:
        lemma_proof = [*action.lemma.opening_tactics, *_render_renaming(renamings[0]), *bodies[0]]
        statement = [f"have {action.lemma.signature} := by", *("  " + line for line in lemma_proof)]
        return [*statement, *_render_renaming(renamings[1]), *bodies[1]]
    if len(bodies) == 1:
        binders = _get_binders(proof.branches[0])
        if renamings[0] and action.text == "intros":
            return [f"intro {' '.join(binders)}", *bodies[0]]
        if renamings[0] and action.keyword in _BINDING_KEYWORDS and len(BLANK.findall(action.text)) == len(binders):
            return [BLANK.sub(lambda _: binders.pop(0), action.text), *bodies[0]]
        return [*lines, *_render_renaming(renamings[0]), *bodies[0]]
    counts = Counter(body[0] for body, names in zip(bodies, renamings, strict=True) if len(body) == 1 and not names)
    del counts[OPEN.text]
    common, count = counts.most_common(1)[0] if counts else ("", 0)
    # After `by`, the combinator would become part of the nested proof.
    if count == len(bodies) and len(lines) == 1 and not _ENDS_IN_TACTIC.search(action.text):
        return [f"{action.text} <;> {common}"]
    tags = [branch.goal.tag for branch in proof.branches]
    is_tagged = all(tags) and len(set(tags)) == len(tags)
    arms = list(zip(proof.branches, renamings, bodies, strict=True))
    if alternatives and is_tagged and action.keyword in _ELIMINATING_KEYWORDS and not {";", "\n"} & set(action.text):
        lines = [f"{action.text} with"]
        for branch, names, body in arms:
            if count < 2 or names or body != [common]:
                pattern = " ".join(["|", branch.goal.tag, *(_get_binders(branch) if names else ())])
                lines += _render_arm(re.sub("( _)+$", "", pattern), body)
        return lines + (_render_arm("| _", [common]) if count >= 2 else [])
    for branch, names, body in arms:
        selector = f"case {branch.goal.tag}" if is_tagged else "next"
        lines += _render_arm(" ".join([selector, *names]), body) if any(renamings) else render_bullet(body)
    return lines
