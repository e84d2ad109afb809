"""`Prove this sorry with N new lemmas`: a suggestion whose lemmas are declared above its theorem."""

from dataclasses import dataclass
from itertools import takewhile

from prover.cancellation import CancellationToken
from prover.errors import ProverError
from prover.lean.buffer import Buffer
from prover.lean.client import TacticRequest
from prover.lean.hoisting_queries import check_lemmas, get_binders, get_command_start
from prover.lean.hole import Hole
from prover.lean.messages import LiveGoal
from prover.lean.tactic_runner import TacticRunner
from prover.script.hoisting import LemmaHoister, count_lemmas
from prover.script.layout import get_layouts, wrap_lines
from prover.script.render import Script
from prover.solver.suggestion import Suggestion
from prover.text import SourceText, TextEdit, split_words

_INTRODUCTION_HEARTBEATS = 1000


@dataclass(frozen=True)
class NewLemmas:
    #: Inserts the declarations, and replaces the hole. They must be applied together.
    insertion: TextEdit
    fill: TextEdit


def count_new_lemmas(suggestion: Suggestion) -> int:
    """0 unless `suggestion` is a complete and unconditional proof that no later command can notice."""
    is_eligible = not (suggestion.cases or suggestion.unproved_dependencies or suggestion.affects_later_commands)
    return count_lemmas(suggestion.script) if is_eligible and not suggestion.breakage else 0


def declare_lemmas(buffer: Buffer, hole: Hole, suggestion: Suggestion, cancellation: CancellationToken) -> NewLemmas:
    """Raises `ProverError` if `suggestion` has no lemma, or if Lean does not accept its lemmas as declarations."""
    if not count_new_lemmas(suggestion):
        raise ProverError("This proof has no lemma that can be declared above its theorem.")
    source = hole.source
    binders = get_binders(buffer, _run_introductions(buffer, hole, suggestion.script, cancellation), cancellation)
    start = _skip_comments_above(source, get_command_start(buffer, hole, cancellation))
    rejections: dict[NewLemmas, str] = {}
    for keeps_hypotheses in (False, True):
        hoister = LemmaHoister(binders, set(split_words(source.text)), keeps_hypotheses)
        script = hoister.hoist_lemmas(suggestion.script)
        insertion = _create_insertion(source, start, hoister.declarations)
        for edits in (NewLemmas(insertion, fill) for fill in get_layouts(hole, script)[:2]):
            if edits not in rejections:
                if (reason := check_lemmas(buffer, hole, edits.insertion, edits.fill, cancellation)) is None:
                    return edits
                rejections[edits] = reason
    reason = next(iter(rejections.values()))
    raise ProverError(f"Lean rejects the lemmas as declarations ({reason}). Use “Prove this sorry” instead.")


def _run_introductions(buffer: Buffer, hole: Hole, script: Script, cancellation: CancellationToken) -> LiveGoal:
    """The goal after the `intro` lines with which `script` starts. A lemma may mention their variables."""
    lines = list(takewhile(lambda line: line.startswith("intro "), script))
    request = TacticRequest("\n".join(lines), _INTRODUCTION_HEARTBEATS)
    goals = TacticRunner(buffer.lean).run_tactic(hole.goals[0], request, cancellation).goals if lines else ()
    return (goals or hole.goals)[0]


def _skip_comments_above(source: SourceText, offset: int) -> int:
    """The start of the line comments that directly precede the command at `offset`, which belong to it."""
    line_index = source.get_line_index(offset)
    while source.get_column_index(offset) == 0 and line_index and source.get_line(line_index - 1).startswith("--"):
        line_index -= 1
        if line_index not in source.comments:
            break
        offset = source.text.rfind("\n", 0, offset - 1) + 1
    return offset


def _create_insertion(source: SourceText, offset: int, declarations: list[Script]) -> TextEdit:
    column = source.get_column_index(offset)
    lines = [line for declaration in declarations for line in (*wrap_lines(declaration, column), "")]
    newline = source.get_line_ending(offset)
    text = "".join((" " * column + line if line else "") + newline for line in lines) + " " * column
    return TextEdit(offset, offset, text[column:])
