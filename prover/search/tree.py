"""Grows the AND/OR graph: a tactic's result becomes an application, with a node for each new goal."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from prover.generators.context import SearchContext
from prover.lean.messages import LiveGoal, TacticResult
from prover.lean.tactic_runner import get_suggested_tactics
from prover.proof.action import Action, DeferredExpansion
from prover.proof.tree import ProofTree, count_tokens
from prover.scoring.scorer import Scored, Scorer
from prover.search.and_or import GoalNode, Path, TacticApplication, propagate_proof, recompute_proofs
from prover.search.frontier import Frontier
from prover.search.graph import SearchGraph, SearchState
from prover.text import split_words

MAX_DEPTH = 30
#: Placeholders in a goal's queue, which the search itself runs: the generators, and a test on small values.
RUN_GENERATORS = DeferredExpansion("search.facts", lambda _: (), source="facts")
TEST_VALUES = DeferredExpansion("search.test_values", lambda _: (), source="testing")


class SearchTree:
    def __init__(
        self, context: SearchContext, scorer: Scorer, frontier: Frontier, on_proof: Callable[[TacticApplication], None]
    ) -> None:
        """`on_proof` gets each application whose proof is new or shorter."""
        self.graph = SearchGraph()
        self._context, self._scorer, self._frontier, self._on_proof = context, scorer, frontier, on_proof
        self._nodes: dict[str, GoalNode] = {}
        self._rejection_counts: Counter[str] = Counter()
        self.root = self._get_node(context.root, ())

    def record_result(
        self, node: GoalNode, path: Path, scored: Scored[Action], result: TacticResult
    ) -> TacticApplication | None:
        """Returns the application, if `result` made a new one."""
        application_count = len(node.applications)
        action, ancestors = scored.proposal, {node.goal.key, *(application.source.goal.key for application in path)}
        if result.status != "ok" or result.has_warning:
            self.graph.add_failure(node.id, action.text, "warning" if result.has_warning else result.status)
        elif self._context.hole.refuted.intersection(result.unproved_dependencies):
            self.graph.add_failure(node.id, action.text, "refuted premise")
        elif action.keyword.endswith("?"):
            for text in get_suggested_tactics(result):
                suggested = self._scorer.score(Action.parse("search.suggestion", text), scored.source)
                self._frontier.add_scored(node, [replace(suggested, continuation=scored.continuation, origin=scored)])
        elif _share_metavariables(node.goal, result.goals) or any(goal.key in ancestors for goal in result.goals):
            self.graph.add_failure(node.id, action.text, "no progress")
        elif len(path) < MAX_DEPTH or not result.goals:
            self._add_application(node, scored, result)
            if variables := [name for name in result.unproved_dependencies if name in node.goal.names]:
                self._frontier.add_proposals(
                    node, [Action("search.clear", "clear", " ".join(variables))], scored.source
                )
        return next(reversed(node.applications.values())) if len(node.applications) > application_count else None

    def reject_proof(self, proof: ProofTree) -> None:
        """Rejects its recursive calls, or else its leaves; and its first step once that has not helped twice."""
        own_name = self._context.hole.declaration.rpartition(".")[2]
        recursive = [step for step in proof.iterate_steps() if own_name in split_words(step.action.text)]
        suspects = recursive or [step for step in proof.iterate_steps() if not step.branches]
        self._rejection_counts[proof.action.text] += not recursive
        for step in [proof] if self._rejection_counts[proof.action.text] > 2 else suspects:
            self._context.hole.solved.pop(step.goal.key, None)
            # A minimized proof may pass through goals that are not in the graph.
            node = self._nodes.get(step.goal.key)
            for application in node.applications.values() if node else ():
                application.is_rejected |= application.step.action.text == step.action.text
        for application in recompute_proofs(self._nodes.values()):
            self._on_proof(application)

    def share_proof(self, node: GoalNode, proof: ProofTree) -> None:
        """The action that solved a subgoal may solve its siblings and later goals."""
        self._context.hole.solved[node.goal.key] = proof.action
        self.record_success(proof)
        action = replace(proof.action, rule="search.sibling", features={})
        for sibling in dict.fromkeys(sibling for parent in node.parents for sibling in parent.open_children):
            self._frontier.add_proposals(sibling, [action], "siblings")

    def record_success(self, proof: ProofTree) -> None:
        if not proof.branches and "[" in proof.action.text:
            self._context.hole.successes[proof.action.text] = proof.action

    def _add_application(self, node: GoalNode, scored: Scored[Action], result: TacticResult) -> None:
        action, goals = scored.proposal, result.goals
        histories = [(*node.history, action)] * len(goals)
        if action.lemma:
            # A lemma's proof starts afresh: earlier inductions and case splits say nothing about it.
            histories[0] = tuple(earlier for earlier in histories[0] if earlier.lemma)
            histories[1] = node.history if action.lemma.is_preliminary else histories[1]
        children = tuple(map(self._get_node, goals, histories, strict=True))
        keys = tuple(goal.key for goal in goals)
        target, _ = self.graph.get_node(keys, SearchState(goals, len(node.history) + 1))
        self.graph.add_success(node.id, target, action.text)
        for index, child in enumerate(children if len(children) > 1 else ()):
            self.graph.add_part(target, child.id, index)
        growth = max((goal.size / node.goal.size for goal in goals), default=1)
        probability = self._scorer.get_continuation(
            scored, len(goals), growth, is_conditional=bool(result.unproved_dependencies)
        )
        step = ProofTree(node.goal, action, (), result.unproved_dependencies, result.cited, scored.source)
        # Actions that leave the same goals are one application, but each that closes the goal is a proof of its own.
        key = keys or (action.text,)
        application = node.applications.get(key)
        if application is None:
            application = node.applications[key] = TacticApplication(node, step, goals, children, probability, growth)
            for child in children:
                child.parents.append(application)
                if len(child.parents) == 1 and action.is_strengthening:
                    self._frontier.add_proposals(child, [TEST_VALUES])
        elif application.is_rejected and application.step.action.text == action.text:
            return
        elif application.is_rejected or _rank_step(step) < _rank_step(application.step):
            application.step, application.goals, application.is_rejected = step, goals, False
        application.probability = max(application.probability, probability)
        for improved in propagate_proof(application):
            self._on_proof(improved)

    def _get_node(self, goal: LiveGoal, history: tuple[Action, ...]) -> GoalNode:
        if goal.key not in self._nodes:
            node_id, _ = self.graph.get_node((goal.key,), SearchState((goal,), len(history)))
            self._nodes[goal.key] = GoalNode(node_id, goal, history)
            self._frontier.add_proposals(self._nodes[goal.key], [RUN_GENERATORS])
        return self._nodes[goal.key]


def _rank_step(step: ProofTree) -> tuple[tuple[str, ...], int]:
    return step.unproved_dependencies, count_tokens(step.action.text)


def _share_metavariables(goal: LiveGoal, subgoals: Sequence[LiveGoal]) -> bool:
    """Whether `subgoals` cannot be proved independently. A metavariable that `goal` has may stay in one of them."""
    return sum(subgoal.has_metavariables for subgoal in subgoals) > goal.has_metavariables
