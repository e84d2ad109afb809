"""Turns the lemmas that a script states with `have` into declarations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from prover.lean.hoisting_queries import Binder
from prover.script.render import Script
from prover.text import split_words

_LEMMA = re.compile(r"( *(?:· )*)have (\w+) ([(:].*) := by")
_BOUND_NAME = re.compile(r"\((\S+) : ")
_GENERATED_LEVEL = re.compile(r"\bu_\d+\b")
_BRACKETS = {"type": "{{{name} : {type}}}", "instance": "[{type}]"}


def count_lemmas(script: Script) -> int:
    return sum(bool(_LEMMA.fullmatch(line)) for line in script)


@dataclass
class LemmaHoister:
    #: The hypotheses of the hole.
    binders: Sequence[Binder]
    #: The words of the file. A declaration's name is none of them, so that no later command changes its meaning.
    reserved_names: set[str]
    #: Whether a lemma gets the hypotheses about its variables, which its proof may use without naming them.
    keeps_hypotheses: bool
    #: The lines of each declaration, after those that it uses.
    declarations: list[Script] = field(default_factory=list)

    def hoist_lemmas(self, script: Script, outer_uses: Mapping[str, list[Binder]] | None = None) -> Script:
        """`script` with `have name := name` for each lemma. `outer_uses` has that tactic for the lemmas in scope."""
        lines: list[str] = []
        in_scope = [(0, use, binders) for use, binders in (outer_uses or {}).items()]
        remaining = list(script)
        while remaining:
            line = remaining.pop(0)
            in_scope = [entry for entry in in_scope if line.startswith(" " * entry[0])]
            if match := _LEMMA.fullmatch(line):
                margin = " " * (len(match[1]) + 2)
                size = next((i for i, other in enumerate(remaining) if not other.startswith(margin)), len(remaining))
                proof, remaining = tuple(other.removeprefix(margin) for other in remaining[:size]), remaining[size:]
                use, binders = self._declare_lemma(match[2], match[3], proof, {use: b for _, use, b in in_scope})
                in_scope.append((len(match[1]), use, binders))
                line = match[1] + use
            lines.append(line)
        return tuple(lines)

    def _declare_lemma(
        self, name: str, signature: str, proof: Script, uses: Mapping[str, list[Binder]]
    ) -> tuple[str, list[Binder]]:
        """Returns the tactic that makes the declaration a hypothesis, and the binders that this tactic needs."""
        free_names = set(split_words(signature)) - set(_BOUND_NAME.findall(signature))
        binders = self._select_binders(free_names)
        uses = {use: needed for use, needed in uses.items() if all(binder in binders for binder in needed)}
        body = self.hoist_lemmas(proof[1:] if proof[0].startswith("clear ") else proof, uses)
        candidates = (name + (f"_{number}" if number > 1 else "") for number in count(1))
        declared = next(candidate for candidate in candidates if candidate not in self.reserved_names)
        self.reserved_names.add(declared)
        parameters = (
            _BRACKETS.get(b.kind, "({name} : {type})").format(name=b.name, type=_GENERATED_LEVEL.sub("_", b.type))
            for b in binders
        )
        header = " ".join(["theorem", declared, *parameters, signature, ":= by"])
        self.declarations.append((header, *("  " + line for line in (*uses, *body))))
        arguments = (f"({b.name} := {b.name})" if b.kind == "type" else b.name for b in binders if b.kind != "instance")
        return " ".join([f"have {name} :=", declared, *arguments]), binders

    def _select_binders(self, names: set[str]) -> list[Binder]:
        selected = set(names)
        for binder in reversed(self.binders):
            if binder.name in selected:
                selected.update(binder.dependencies)
        for binder in self.binders:
            is_implied = binder.kind == "instance" or (binder.kind == "proof" and self.keeps_hypotheses)
            if is_implied and binder.dependencies and selected.issuperset(binder.dependencies):
                selected.add(binder.name)
        return [binder for binder in self.binders if binder.name in selected]
