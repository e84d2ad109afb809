"""`⊢ prods (a ++ b) = …` gets the proof of a similar theorem about `sums`, with `prods` for `sums`.

That theorem may be in the file or in any import. Its whole proof, its first steps, each step alone and the set of
lemmas that it cites are all proposed.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, takewhile

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.premises.analogy import Analogy
from prover.premises.proof_examples import ProofExample
from prover.premises.ranking import weigh_symbols
from prover.proof.action import Action, DeferredExpansion, Proposal
from prover.proof.tree import count_tokens
from prover.text import split_qualified_names

#: Tactics that other generators propose, or that only make sense in their own proof.
_REDUNDANT = re.compile(
    r"(intro|intros|rename_i|rotate_\w+|clear|constructor|split|rfl|trivial|omega|assumption)\b[^;]*|\w+"
)
_UNSUITABLE = re.compile(
    r"\b(maxHeartbeats|set_option|native_decide|bv_decide|run_tac|by_elab|unsafe|include_str)\b"
    r"|\b(exact|apply|try|rw|simp|simp_all|grind|aesop)\?"
)
_GOAL_SELECTOR = re.compile(r"[·.|]|(case|next|all_goals|any_goals|on_goal|swap|pick_goal|rotate_\w+)\b")
_CASE_SPLITS = frozenset({"cases", "rcases", "obtain", "match", "split", "fun_cases"})
_FILE_EXAMPLE_COUNT, _IMPORTED_EXAMPLE_COUNT, _LEMMA_SET_COUNT = 8, 5, 3
_MAX_TACTIC_COUNT, _MAX_PREFIX_COUNT, _MAX_SET_SIZE = 40, 3, 12


@dataclass(frozen=True)
class _Model:
    analogy: Analogy
    #: Those of every action that comes from it.
    features: dict[str, float]
    similarity: float


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    is_subgoal = bool(context.history)
    yield DeferredExpansion("reuse.expand_file", partial(_reuse_file, context), {"is_subgoal": is_subgoal})
    yield DeferredExpansion(
        "reuse.expand_imports", partial(_reuse_imports, context), {"is_imported_subgoal": is_subgoal}, source="index"
    )


def _reuse_file(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    examples = context.search.get_examples(cancellation)
    similar = examples.find_similar(weigh_symbols(context.facts), _FILE_EXAMPLE_COUNT)
    models = _create_models(context, ((example, "", similarity) for example, similarity in similar), cancellation)
    yield from _reuse_proofs(context, models, cancellation)
    if current := examples.current:
        for text in filter(_is_reusable_step, current.tactics):
            yield _create_step(text, current.get_tactic_weight(), {"is_own_step": True})


def _reuse_imports(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    similar = islice(context.rank_premises(cancellation).iterate_examples(), _IMPORTED_EXAMPLE_COUNT)
    return _reuse_proofs(context, _create_models(context, similar, cancellation), cancellation)


def _create_models(
    context: GoalContext, similar: Iterable[tuple[ProofExample, str, float]], cancellation: CancellationToken
) -> list[_Model]:
    search, models = context.search, []
    current = search.get_examples(cancellation).current
    get_spellings = partial(context.lean.get_spellings, search.root, cancellation=cancellation)
    for rank, (example, module, similarity) in enumerate(similar):
        create = partial(Analogy, example, search.hole.declaration, current.statement if current else "", get_spellings)
        analogy = search.compute_once(("analogy", example.name, example.statement, example.proof), create)
        features = {
            "example_rank": rank,
            "is_imported_example": bool(module),
            "is_dependency_example": bool(module) and module not in search.hole.environment.own_modules,
        }
        models.append(_Model(analogy, dict(features), similarity))
    return models


def _reuse_proofs(
    context: GoalContext, models: Sequence[_Model], cancellation: CancellationToken
) -> Iterator[Proposal]:
    proofs = (action for model in models if not context.history for action in _reuse_whole_proof(context, model))
    current = context.search.get_examples(cancellation).current
    has_cases = bool(context.count_steps("cases", "split") or (current and (current.has_match or current.is_recursive)))
    yield from (
        action
        for action in chain(proofs, _reuse_steps(context, models))
        if has_cases or not _is_circular(context, action)
    )
    for model in models[:_LEMMA_SET_COUNT]:
        if 0 < len(model.analogy.get_analogues()) <= _MAX_SET_SIZE:
            features = model.features | {"similarity": model.similarity, "is_subgoal": bool(context.history)}
            yield DeferredExpansion("reuse.expand_lemmas", partial(_reuse_lemmas, context, model, features), features)


def _is_circular(context: GoalContext, action: Action) -> bool:
    """Whether `action` uses the hole's theorem, and makes no case split that could give it a smaller argument."""
    names, declaration = split_qualified_names(action.text), context.search.hole.declaration
    return any(f".{declaration}".endswith(f".{name}") for name in names) and _CASE_SPLITS.isdisjoint(names)


def _reuse_whole_proof(context: GoalContext, model: _Model) -> Iterator[Action]:
    original = _extract_tactics(model.analogy.example.proof)
    if not original or _UNSUITABLE.search(original):
        return
    literal, translated = (
        model.analogy.adapt_text(original, context.goal.names, is_translated=value) for value in (False, True)
    )
    for block in dict.fromkeys([translated, literal]):
        features = model.features | {
            "similarity": model.similarity,
            "is_translated": block != literal,
            "is_untranslated": block != translated,
        }
        yield Action.parse("reuse.proof", block, features | {"token_count": count_tokens(block)})
        if block.startswith("exact ") and "\n" not in block:
            yield Action("reuse.simpa", "simpa using", block.removeprefix("exact "), features=features)
        steps = _find_leading_steps(block)
        for count in range(len(steps), 1, -1)[:_MAX_PREFIX_COUNT]:
            tactic, _, arguments = steps[count - 1].partition(" ")
            prefix_features = features | {"step_count": count, "dropped_step_count": len(steps) - count}
            yield Action("reuse.prefix", tactic, arguments, preamble=steps[: count - 1], features=prefix_features)


def _reuse_steps(context: GoalContext, models: Sequence[_Model]) -> Iterator[Action]:
    votes: dict[str, float] = {}
    features: dict[str, dict[str, float]] = {}
    names, last_step = context.goal.names, context.history[-1].text.rpartition("\n")[2] if context.history else ""
    for model in models:
        analogy, example = model.analogy, model.analogy.example
        vote = model.similarity / (1 + 0.4 * model.features["example_rank"]) * example.get_tactic_weight()
        previous: Iterable[str] = [""]
        for tactic in example.tactics:
            variants = dict.fromkeys(analogy.adapt_text(tactic, names, is_translated=value) for value in (True, False))
            for rank, text in enumerate(filter(_is_reusable_step, variants)):
                votes[text] = votes.get(text, 0) + vote
                if text not in features:
                    features[text] = {
                        "is_imported_example": model.features["is_imported_example"],
                        "is_untranslated": rank,
                        "is_translated": len(variants) - 1 - rank,
                        "is_last_step": tactic is example.tactics[-1],
                        "unknown_name_count": analogy.count_unknown_names(text, names),
                    }
                if last_step in previous:
                    features[text]["is_next_step"] = True
            previous = variants
    used = {action.text for action in context.history}
    for text in sorted(votes, key=lambda text: -votes[text])[:_MAX_TACTIC_COUNT]:
        if text not in used:
            yield _create_step(text, votes[text], features[text])


def _reuse_lemmas(
    context: GoalContext, model: _Model, features: dict[str, float], cancellation: CancellationToken
) -> Iterator[Action]:
    if lemmas := context.search.filter_lemmas("simp", model.analogy.get_analogues(), cancellation):
        yield Action("reuse.simp_all", "simp_all", lemmas=lemmas, features=features)
        yield Action("reuse.simp", "simp", lemmas=lemmas, features=features)


def _create_step(text: str, votes: float, features: dict[str, float]) -> Action:
    return Action.parse("reuse.tactic", text, features | {"votes": votes, "has_grind": "grind" in text})


def _is_reusable_step(text: str) -> bool:
    is_complete = "\n" not in text and not text.endswith((",", " with", " by", ":=", "=>"))
    return is_complete and not (_REDUNDANT.fullmatch(text) or _GOAL_SELECTOR.match(text) or _UNSUITABLE.search(text))


def _extract_tactics(proof: str) -> str:
    """The tactics of `:= by …`, or `exact` with a term."""
    if match := re.fullmatch(r":=\s*by *(\n.*| .*)", proof, re.DOTALL):
        return textwrap.dedent(match[1]).strip()
    term = proof.removeprefix(":=").strip()
    # The lines of a term may be joined unless its layout has a meaning.
    is_joinable = "\n" not in term or not re.search(r"\b(by|have|let|match|calc|suffices)\b|--", term)
    return f"exact {' '.join(term.split())}" if proof.startswith(":=") and is_joinable else ""


def _find_leading_steps(block: str) -> list[str]:
    """The steps of one line each with which `block` starts, without its last step."""
    steps = re.split(r"\n(?=\S)", block)[:-1]
    leading = takewhile(lambda step: "\n" not in step and not _GOAL_SELECTOR.match(step), steps)
    return [step.removesuffix(" with") for step in leading]
