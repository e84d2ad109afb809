"""The partial proofs in a search: proofs that assume one conjectured lemma, and case splits with closed branches."""

from collections.abc import Iterator
from dataclasses import replace

from prover.proof.tree import OPEN, ProofTree
from prover.search.and_or import GoalNode, TacticApplication

_PREPARING_KEYWORDS = ("intro", "unfold", "simp", "dsimp", "obtain", "subst", "funext", "ext")
_INDUCTION_KEYWORDS = ("induction", "fun_induction")
_SPLITTING_KEYWORDS = (*_INDUCTION_KEYWORDS, "cases", "rcases", "fun_cases", "split", "by_cases", "and_intros")
#: The rules for `constructor` where it is invertible.
_SPLITTING_RULES = ("logic.conjunction", "logic.equivalence", "logic.sole_constructor")
#: An induction with one of these features fixes a variable that another induction generalizes.
_WEAK_INDUCTION_FEATURES = ("can_generalize", "generalizes_one", "is_weak_major")
_MAX_PREPARATION_COUNT = 3
_MAX_LEMMA_DEPTH = 8


def extract_partial_proofs(root: GoalNode) -> list[ProofTree]:
    """The best first: those that leave only a tested lemma, and then those whose open goals are smallest."""
    with_lemma = sorted(_find_lemma_proofs(root, set(), _MAX_LEMMA_DEPTH), key=_measure_open_goals)
    return with_lemma + sorted(_find_case_splits(root, _MAX_PREPARATION_COUNT), key=_measure_open_goals)


def _measure_open_goals(proof: ProofTree) -> tuple[int, int]:
    return sum(step.goal.size for step in proof.iterate_steps() if step.action is OPEN), proof.token_count


def _get_usable_applications(node: GoalNode) -> Iterator[TacticApplication]:
    for application in node.applications.values():
        is_refuted = any(child.is_refuted for child in application.children)
        if not (application.is_rejected or application.step.unproved_dependencies or is_refuted):
            yield application


def _complete_step(application: TacticApplication, open_branch: ProofTree | None = None) -> ProofTree:
    """Each subgoal that is not solved gets `open_branch`, or else `sorry`."""
    branches = tuple(
        replace((child.proof if child.is_solved else open_branch) or ProofTree(goal, OPEN), goal=goal)
        for child, goal in zip(application.children, application.goals, strict=True)
    )
    return replace(application.step, branches=branches)


def _find_lemma_proofs(node: GoalNode, visited: set[GoalNode], depth: int) -> Iterator[ProofTree]:
    visited.add(node)
    for application in _get_usable_applications(node):
        match application.open_children:
            case [child] if application.step.action.lemma and child is application.children[0]:
                yield _complete_step(application)
            case [child] if depth and child not in visited:
                yield from (
                    _complete_step(application, proof) for proof in _find_lemma_proofs(child, visited, depth - 1)
                )


def _find_case_splits(node: GoalNode, preparation_count: int) -> Iterator[ProofTree]:
    for application in _get_usable_applications(node):
        action, children = application.step.action, application.children
        if len(children) == 1 and preparation_count and action.tactic.startswith(_PREPARING_KEYWORDS):
            for proof in _find_case_splits(children[0], preparation_count - 1):
                yield replace(application.step, branches=(replace(proof, goal=application.goals[0]),))
        elif 0 < len(application.open_children) < len(children) and _is_useful_split(application):
            yield _complete_step(application)


def _is_useful_split(application: TacticApplication) -> bool:
    """A closed base case is no evidence that the rest can be proved, and neither is a weak induction hypothesis."""
    action = application.step.action
    closed = [goal for child, goal in zip(application.children, application.goals, strict=True) if child.is_solved]
    if action.tactic in _INDUCTION_KEYWORDS:
        has_closed_step = any(name.startswith("ih") for goal in closed for name in goal.renamed)
        return has_closed_step and not any(map(action.features.get, _WEAK_INDUCTION_FEATURES))
    if action.rule in ("cases.recursive", "cases.natural") or action.features.get("is_recursive_function"):
        return len(closed) > 1
    return action.tactic.startswith(_SPLITTING_KEYWORDS) or action.rule in _SPLITTING_RULES
