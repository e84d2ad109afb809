"""Minimizes a proof: it drops steps and lemmas, and gives branches one terminal tactic where it can."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.lean.messages import LiveGoal, TacticResult
from prover.lean.tactic_cache import TacticCache
from prover.lean.tactic_runner import TacticRunner, get_suggested_tactics
from prover.proof.action import Action, has_string_or_comment
from prover.proof.tree import ProofTree
from prover.script.review import get_automation_penalty
from prover.text import split_words

_PLACEHOLDER = re.compile(r"(?<=[ ⟨(])\?_(?=$|[ ,⟩)])")
_TACTIC_HEARTBEATS = 6000
_MAX_INLINE_LENGTH = 80
_RULE = "minimize"
_SIMPLE_ACTIONS = tuple(Action(_RULE, tactic) for tactic in ("rfl", "assumption", "omega", "simp", "simp_all"))


class ProofMinimizer:
    """Once it is cancelled or has used `max_heartbeats`, each method returns the best proof that it has."""

    def __init__(
        self,
        runner: TacticRunner,
        cancellation: CancellationToken,
        max_heartbeats: float = math.inf,
        *,
        is_reviewed: bool = False,
    ) -> None:
        """If `is_reviewed`, it introduces no general automation, and leaves no bare `simp_all` that has subgoals."""
        self._is_reviewed = is_reviewed
        self._cache = TacticCache(runner, cancellation, max_heartbeats)

    def drop_uncited(self, proof: ProofTree, max_kept_count: int = 0) -> ProofTree:
        """The quick part: drops the lemmas that a terminal tactic's proof term does not cite.

        In each branch, a `grind` with at most `max_kept_count` lemmas stays, so that it need not run again.
        """
        if proof.action.has_optional_lemmas and proof.action.keyword in ("simp", "simp_all"):
            proof = self._drop_unused_rewrites(proof)
            if proof.action.suffix:
                return proof
        if proof.branches:
            branches = (
                branch if _is_short_grind(branch, max_kept_count) else self.drop_uncited(branch, max_kept_count)
                for branch in proof.branches
            )
            return replace(proof, branches=tuple(branches))
        lemmas = proof.action.lemmas if _has_lemma_set(proof.action) else ()
        cited = [lemma for lemma in lemmas if any(f".{lemma.split()[-1]}." in f".{name}." for name in proof.cited)]
        # A hint that is not a name, such as `sq_nonneg (a - b)`, cannot be found among the cited declarations.
        return (len(cited) < len(lemmas) and "(" not in "".join(lemmas) and self._try_lemmas(proof, cited)) or proof

    def minimize(self, proof: ProofTree) -> ProofTree:
        proof = self.drop_uncited(proof)
        for branch in sorted(proof.branches, key=lambda branch: branch.token_count)[:2]:
            if shorter := self._try_template(proof, branch):
                return self.minimize(shorter)
        proof = self._drop_arguments(replace(proof, branches=tuple(map(self.minimize, proof.branches))))
        if len({branch.tactics for branch in proof.branches}) > 1:
            for template in _get_shared_templates(proof.branches):
                merged = self._try_template(proof, replace(proof, branches=(template,) * len(proof.branches)))
                if merged and merged.rank < proof.rank:
                    return merged
        if self._is_reviewed and proof.branches and proof.action.tactic == "simp_all":
            plain = replace(proof, action=replace(proof.action, tactic="simp"))
            return self._replay_proof(proof.goal, plain) or self._squeeze_step(proof)
        return self._inline_branches(proof)

    def split_suffixes(self, proof: ProofTree) -> ProofTree:
        """Turns `a <;> b` into two steps where `a` leaves at most one goal, as a linter of Batteries requires."""
        first, (combinator, _, suffix) = replace(proof.action, suffix=""), proof.action.suffix.partition(" ")
        if combinator == "<;>" and len(self._run_tactic(proof.goal, first.text).goals) <= 1:
            text, separator, rest = suffix.partition(" <;> ")
            second = Action.parse(_RULE, text)
            second = replace(second, suffix=f"<;> {rest}") if separator else second
            # Its goal has no key, so that it is replayed.
            branch = ProofTree(replace(proof.goal, key=""), second, proof.branches)
            proof = self._replay_proof(proof.goal, replace(proof, action=first, branches=(branch,))) or proof
        return replace(proof, branches=tuple(map(self.split_suffixes, proof.branches)))

    def squeeze_simp(self, proof: ProofTree) -> ProofTree:
        """Turns each non-terminal `simp` into `simp only`, as some projects' linters require."""
        return self._squeeze_step(replace(proof, branches=tuple(map(self.squeeze_simp, proof.branches))))

    def _squeeze_step(self, proof: ProofTree) -> ProofTree:
        action = proof.action
        if (
            proof.branches
            and action.keyword in ("simp", "simp_all")
            and not f"{action.tactic} {action.arguments}".startswith(f"{action.keyword} only")
        ):
            for text in self._query_simp(proof):
                return (
                    self._replay_proof(
                        proof.goal, replace(proof, action=replace(Action.parse(_RULE, text), preamble=action.preamble))
                    )
                    or proof
                )
        return proof

    def _query_simp(self, proof: ProofTree) -> list[str]:
        """What the `simp?` form of the first step suggests."""
        action = proof.action
        query = replace(action, tactic=action.tactic.replace(action.keyword, f"{action.keyword}?", 1), suffix="")
        return get_suggested_tactics(self._run_tactic(proof.goal, query.text))

    def _drop_unused_rewrites(self, proof: ProofTree) -> ProofTree:
        """Drops the lemmas without which `simp` leaves the same goals, so that no later tactic must run again."""

        def get_outcome(action: Action) -> tuple[str, ...]:
            result = self._run_tactic(proof.goal, replace(action, suffix="").text)
            return result.status, *result.unproved_dependencies, *(goal.key for goal in result.goals)

        action, expected = proof.action, get_outcome(proof.action)
        if expected[0] != "ok":
            return proof
        # `simp?` names the lemmas that it used, which saves a run for each of the others.
        used = {word for text in self._query_simp(proof) for word in split_words(text)}
        shorter = replace(action, lemmas=[lemma for lemma in action.lemmas if split_words(lemma)[-1] in used])
        action = shorter if get_outcome(shorter) == expected else action
        for lemma in action.lemmas:
            shorter = replace(action, lemmas=[other for other in action.lemmas if other != lemma])
            action = shorter if get_outcome(shorter) == expected else action
        return replace(proof, action=action)

    def _inline_branches(self, proof: ProofTree) -> ProofTree:
        """`refine ⟨0, ?_⟩` followed by `rfl` becomes `exact ⟨0, rfl⟩`."""
        pieces = _PLACEHOLDER.split(proof.action.arguments)
        if proof.action.tactic != "refine" or len(pieces) != len(proof.branches) + 1:
            return proof
        if any(branch.branches or branch.goal.renamed or "\n" in branch.action.text for branch in proof.branches):
            return proof
        if any(map(has_string_or_comment, proof.tactics)):
            return proof
        text = pieces[0]
        for action, piece in zip((branch.action for branch in proof.branches), pieces[1:], strict=True):
            term = (
                action.arguments if action.tactic == "exact" else "rfl" if action.text == "rfl" else f"by {action.text}"
            )
            text += (term if " " not in term or piece.startswith((",", "⟩")) else f"({term})") + piece
        inlined = Action(_RULE, "exact", text)
        return (
            len(inlined.text) < _MAX_INLINE_LENGTH and self._try_template(proof, ProofTree(proof.goal, inlined))
        ) or proof

    def _drop_arguments(self, proof: ProofTree) -> ProofTree:
        kept = list(proof.action.lemmas) if _has_lemma_set(proof.action) else []
        chunk_size = max(1, len(kept) // 2)
        while chunk_size:
            for start in reversed(range(0, len(kept), chunk_size)):
                fewer = kept[:start] + kept[start + chunk_size :]
                if shorter := self._try_lemmas(proof, fewer):
                    proof, kept = shorter, fewer
            chunk_size //= 2
        for line in proof.action.preamble[::-1]:
            action = replace(proof.action, preamble=[other for other in proof.action.preamble if other != line])
            proof = self._try_template(proof, replace(proof, action=action)) or proof
        for name in proof.action.generalizing[::-1]:
            action = replace(proof.action, generalizing=[other for other in proof.action.generalizing if other != name])
            proof = self._try_template(proof, replace(proof, action=action)) or proof
        if (lemma := proof.action.lemma) and lemma.cleared:
            lemma = replace(lemma, cleared=())
            action = replace(proof.action, arguments=lemma.have_arguments, lemma=lemma)
            proof = self._try_template(proof, replace(proof, action=action)) or proof
        if proof.action.suffix.startswith("<;> clear "):
            proof = self._try_template(proof, replace(proof, action=replace(proof.action, suffix=""))) or proof
        for action in _SIMPLE_ACTIONS if proof.token_count > 1 else ():
            if shorter := self._try_template(proof, ProofTree(proof.goal, action)):
                return shorter
        return proof

    def _try_lemmas(self, proof: ProofTree, lemmas: Sequence[str]) -> ProofTree | None:
        return self._try_template(
            proof, replace(proof, action=replace(proof.action, lemmas=lemmas, executed_lemmas=()))
        )

    def _try_template(self, proof: ProofTree, template: ProofTree) -> ProofTree | None:
        """The proof of `proof.goal` with the tactics of `template`, if it exists and is no worse than `proof`."""
        if self._is_reviewed and get_automation_penalty(template.tactics) > get_automation_penalty(proof.tactics):
            return None
        replayed = self._replay_proof(proof.goal, template)
        return replayed if replayed and replayed.rank <= proof.rank else None

    def _replay_proof(self, goal: LiveGoal, template: ProofTree) -> ProofTree | None:
        result = self._run_tactic(goal, template.action.text)
        if result.status != "ok" or (result.goals and len(result.goals) != len(template.branches)):
            return None
        branches = []
        for subgoal, old in zip(result.goals, template.branches, strict=False):
            branch = replace(old, goal=subgoal) if old.goal.key == subgoal.key else self._replay_proof(subgoal, old)
            if branch is None or subgoal.has_metavariables:
                return None
            branches.append(branch)
        return ProofTree(goal, template.action, tuple(branches), result.unproved_dependencies, result.cited)

    def _run_tactic(self, goal: LiveGoal, tactic: str) -> TacticResult:
        try:
            return self._cache.run_tactic(goal, tactic, _TACTIC_HEARTBEATS)
        except Interrupted:
            return TacticResult("timeout")


def _is_short_grind(proof: ProofTree, max_lemma_count: int) -> bool:
    return not proof.branches and proof.action.keyword == "grind" and len(proof.action.lemmas) <= max_lemma_count


def _has_lemma_set(action: Action) -> bool:
    """Whether its lemmas are a set, of which any may be dropped, and not a sequence of rewrites."""
    return bool(action.lemmas) and action.tactic != "rw"


def _get_shared_templates(branches: Sequence[ProofTree]) -> Iterator[ProofTree]:
    distinct = {branch.tactics: branch for branch in branches}
    yield from sorted(distinct.values(), key=lambda branch: branch.token_count)[:4]
    actions = (step.action for branch in branches for step in branch.iterate_steps())
    lemmas = [lemma for action in actions if _has_lemma_set(action) for lemma in action.lemmas]
    for tactic in ("simp_all", "grind"):
        # Its goal has no key, since it is not yet a proof of any goal.
        yield ProofTree(replace(branches[0].goal, key=""), Action(_RULE, tactic, lemmas=lemmas))
