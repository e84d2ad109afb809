"""The commands of the Lean server about the program behind a goal. `modules` are those that hold the user's code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prover.cancellation import CancellationToken
from prover.lean.client import LeanClient
from prover.lean.messages import LiveGoal, Message, parse_message

#: The arguments of the commands. `InvariantLimits` and `LemmaLimits` of the server describe the `limits`.
_PROGRAM_ARGUMENTS = {"maxDefinitionCount": 40}
_INVARIANT_ARGUMENTS = {
    **_PROGRAM_ARGUMENTS,
    "maxHeartbeats": 10_000,
    "limits": {
        "runCount": 48,
        "maxIterationCount": 12,
        "mutantCount": 800,
        "maxThunkCount": 150_000,
        "maxClauseCount": 12,
    },
}
_LEMMA_LIMITS = {"maxCaseCount": 4, "maxPatternCount": 10, "maxTermSize": 7, "maxOperandSize": 4, "maxEntryCount": 40}
_CONJECTURE_ARGUMENTS = {**_PROGRAM_ARGUMENTS, "maxHeartbeats": 2000, "limits": _LEMMA_LIMITS}
_CLOSED_FORM_ARGUMENTS = {
    **_PROGRAM_ARGUMENTS,
    "maxHeartbeats": 800,
    "limits": {**_LEMMA_LIMITS, "maxTermSize": 4, "maxOperandSize": 2},
}


@dataclass(frozen=True, slots=True)
class UnfoldedStatement(Message):
    """The constants that unfolding reaches from the target or from one hypothesis."""

    location: str
    recursive: Sequence[str]
    #: Those of `recursive` that have no patterns. `simp` would unfold them without end.
    unguarded: Sequence[str]
    nonrecursive: Sequence[str]
    library: frozenset[str]
    #: If it mentions deprecated constants, its text with their successors.
    updated: str


@dataclass(frozen=True, slots=True)
class Statement(Message):
    variables: tuple[str, ...]
    binders: str
    conclusion: str


@dataclass(frozen=True, slots=True)
class Invariant(Message):
    statement: Statement
    #: The last component of the loop's name, its call on the state variables, and their initial values. A recursion
    #: that is not a loop has no initial values.
    function: str
    call: str
    arguments: tuple[str, ...]
    #: The variable for the consumed prefix, if the loop consumes a list.
    consumed: str | None


@dataclass(frozen=True, slots=True)
class DoInvariant(Message):
    """The invariant of a loop in a `do` block. Its terms are text over `cursor` and `variables`."""

    kind: Literal["range", "list", "while"]
    #: The loop's head symbol, such as `forIn'`.
    function: str
    #: The index of a range, or the consumed prefix and the rest of a list.
    cursor: tuple[str, ...]
    #: The components of the loop's state.
    variables: tuple[str, ...]
    #: A conjunction of `clause_count` clauses.
    invariant: str
    clause_count: int
    #: The termination measure of a `while` loop, and the first index of a range.
    measure: str | None
    start: str | None
    #: Whether the body can end the loop, and whether the goal has no other loop.
    has_exit: bool
    is_last: bool
    #: The goal for a final state, if `mvcgen` is imported and the body has no loop.
    postcondition: str | None


@dataclass(frozen=True, slots=True)
class Induction(Message):
    call: str
    generalizing: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Conjecture(Message):
    statement: Statement
    inductions: tuple[Induction, ...]
    #: The hypotheses about variables that the statement does not use.
    unrelated: tuple[str, ...]
    #: The last name component of each recursive function in the conclusion.
    functions: tuple[str, ...]


def get_unfolded_statements(
    lean: LeanClient, goal: LiveGoal, modules: Sequence[str], cancellation: CancellationToken
) -> list[UnfoldedStatement]:
    reply = lean.measure_query("goal.program", goal, cancellation, modules=modules, **_PROGRAM_ARGUMENTS)
    return parse_message(list[UnfoldedStatement], reply["statements"])


def infer_invariant(
    lean: LeanClient, goal: LiveGoal, modules: Sequence[str], cancellation: CancellationToken
) -> Invariant | None:
    reply = lean.measure_query("goal.invariant", goal, cancellation, modules=modules, **_INVARIANT_ARGUMENTS)
    return parse_message(Invariant, reply["invariant"]) if reply["invariant"] else None


def infer_do_invariant(
    lean: LeanClient, goal: LiveGoal, root: LiveGoal, modules: Sequence[str], cancellation: CancellationToken
) -> DoInvariant | None:
    """For the first `Id.run (forIn …)` in the target. Its variables are named as in the definitions behind `root`."""
    reply = lean.measure_query(
        "goal.doInvariant",
        goal,
        cancellation,
        rootStateId=root.state_id,
        modules=modules,
        **_INVARIANT_ARGUMENTS,
    )
    return parse_message(DoInvariant, reply["invariant"]) if reply["invariant"] else None


def find_closed_form(
    lean: LeanClient, goal: LiveGoal, modules: Sequence[str], cancellation: CancellationToken
) -> Conjecture | None:
    """An equation between a recursive function and a term of the library, unless a hypothesis states it."""
    reply = lean.measure_query("goal.closedForm", goal, cancellation, modules=modules, **_CLOSED_FORM_ARGUMENTS)
    return next(iter(parse_message(list[Conjecture], reply["conjectures"])), None)


def find_conjectures(
    lean: LeanClient,
    goal: LiveGoal,
    root: LiveGoal,
    modules: Sequence[str],
    cancellation: CancellationToken,
    *,
    is_obligation: bool = False,
    is_conjunct: bool = False,
) -> list[Conjecture]:
    """None of them restates `root` or a hypothesis. One may restate `goal` if that is an obligation of an invariant."""
    reply = lean.measure_query(
        "goal.conjectures",
        goal,
        cancellation,
        rootStateId=root.state_id,
        modules=modules,
        isObligation=is_obligation,
        isConjunct=is_conjunct,
        **_CONJECTURE_ARGUMENTS,
    )
    return parse_message(list[Conjecture], reply["conjectures"])
