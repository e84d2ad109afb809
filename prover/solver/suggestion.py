"""A proof that Lean has accepted in its hole."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from prover.cancellation import CancellationToken
from prover.lean.buffer import Breakage, Buffer
from prover.lean.hole import Hole
from prover.proof.tree import count_tokens
from prover.script.layout import get_layouts
from prover.script.render import Script, render_bullet
from prover.text import TextEdit, split_words

MAX_SUGGESTIONS = 3
_EQUIVALENT_TACTICS = {"simp_all": "simp", "simpa": "simp", "trivial": "rfl", "assumption": "exact", "refine": "apply"}
_ASSUMED_LEMMA = re.compile(r"\bhave (\w+) .* := sorry$")
_STRUCTURAL_TACTICS = ("case", "next", "rename_i", "intro", "intros")


@dataclass(frozen=True)
class Suggestion:
    script: Script
    edit: TextEdit
    #: See `CheckResult`. A suggestion is unconditional if there are none.
    unproved_dependencies: tuple[str, ...] = ()
    #: For a partial proof: how many cases it proves, and of how many.
    cases: tuple[int, int] | None = None
    affects_later_commands: bool = False
    #: Set once the edit is known to break a later command.
    breakage: Breakage | None = None
    #: See `get_review_penalty`. It is 0 outside Mathlib.
    penalty: int = 0

    @property
    def length(self) -> int:
        return count_script_tokens(self.script) + self.penalty

    @property
    def text(self) -> str:
        return "\n".join(self.script)

    @property
    def assumed_lemma(self) -> str | None:
        """For a partial proof that leaves only a conjectured lemma: its name."""
        return next((match[1] for match in map(_ASSUMED_LEMMA.search, self.script) if match), None)


def count_script_tokens(script: Script) -> int:
    return count_tokens(" ".join(script))


def get_tactic_names(script: Script) -> frozenset[str]:
    """The tactics that a script uses. Two scripts count as different if these differ."""
    pieces = (piece for line in script for piece in line.split("=> ")[-1].split("<;>") if not line.endswith("=>"))
    heads = (found[0] for found in map(split_words, pieces) if found)
    return frozenset(_EQUIVALENT_TACTICS.get(head, head) for head in heads if head not in _STRUCTURAL_TACTICS)


def select_best(suggestions: Iterable[Suggestion]) -> tuple[Suggestion, ...]:
    """The shortest few that differ, and no conditional one beside an unconditional one."""
    ranked = sorted(
        suggestions,
        key=lambda suggestion: (
            len(suggestion.unproved_dependencies),
            bool(suggestion.breakage),
            suggestion.length,
        ),
    )
    kept: dict[frozenset[str], Suggestion] = {}
    for suggestion in ranked:
        is_as_safe = (bool(suggestion.unproved_dependencies), bool(suggestion.breakage)) == (
            bool(ranked[0].unproved_dependencies),
            bool(ranked[0].breakage),
        )
        if is_as_safe and suggestion.length <= 2 * ranked[0].length + 8:
            kept.setdefault(get_tactic_names(suggestion.script), suggestion)
    return tuple(kept.values())[:MAX_SUGGESTIONS]


def check_in_place(
    buffer: Buffer, hole: Hole, script: Script, cancellation: CancellationToken, cases: tuple[int, int] | None = None
) -> Suggestion | str:
    """The script in the first layout that Lean accepts with no warning, or why there is none."""
    reasons = []
    for layout in get_layouts(hole, script):
        edit = replace(layout, unfinished=cases is not None)
        result = buffer.check_edits([(hole, edit)], cancellation)
        if result.rejected is None and result.warning_count and hole.kind == "tactic":
            # Mathlib's linter requires a bullet while other goals are open.
            edit = replace(get_layouts(hole, tuple(render_bullet(script)))[0], unfinished=cases is not None)
            bulleted = buffer.check_edits([(hole, edit)], cancellation)
            result = result if bulleted.rejected else bulleted
        if result.rejected is None:
            suggestion = Suggestion(script, edit, result.unproved_dependencies, cases, result.affects_later_commands)
            return "it draws a warning" if result.warning_count else suggestion
        reasons.append(result.rejected)
        # Another layout cannot change what a script does, only how it parses.
        if result.rejected in reasons[:-1]:
            break
    return reasons[0]
