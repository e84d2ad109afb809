"""`⊢ rev (rev l ++ [x]) = x :: l` gets `simp [rev_append]`: premises, one at a time and in sets."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.applications import apply_backward, apply_forward
from prover.generators.context import GoalContext
from prover.generators.definitions import get_library_predicates, get_unfoldable
from prover.generators.shapes import is_arithmetic_goal
from prover.lean.messages import TARGET, PremiseMatch, is_core_module
from prover.premises.ranking import Premise, sort_by_applicability
from prover.proof.action import Action, DeferredExpansion, Proposal

_NEARBY_COUNT, _IMPORTED_COUNT = 32, 80
_MAX_SIMPA_COUNT = 2
_GRIND_SET_SIZES = (4, 12, 32)
#: The pattern that `grind` gives a bare lemma. Without this marker it first computes eleven others, to suggest them.
_DEFAULT_PATTERN = "!· "


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    yield DeferredExpansion("lemmas.expand_nearby", partial(_use_premises, context, is_nearby=True), source="nearby")
    yield DeferredExpansion(
        "lemmas.expand_imported",
        partial(_use_premises, context, is_nearby=False),
        {"is_arithmetic_query": is_arithmetic_goal(context)},
        source="imported",
    )


def _get_constructors(context: GoalContext) -> list[str]:
    """Those of the target, unless Lean's core defines it."""
    target = context.facts.target
    names = () if is_core_module(target.module) else target.constructors or ()
    return [f"{target.unfolded_head}.{name}" for name in names]


def _use_premises(context: GoalContext, cancellation: CancellationToken, *, is_nearby: bool) -> Iterator[Proposal]:
    features = {"is_imported": not is_nearby}
    features["is_arithmetic_goal"] = not is_nearby and is_arithmetic_goal(context)
    count = _NEARBY_COUNT if is_nearby else _IMPORTED_COUNT
    premises = context.rank_premises(cancellation).select_premises(count, is_nearby=is_nearby)
    premises = [premise for premise in premises if not premise.is_logical]
    if is_nearby:
        constructors = map(Premise, _get_constructors(context))
        premises = list({premise.name: premise for premise in [*constructors, *premises]}.values())
    if not premises:
        return
    matches = context.lean.match_premises(context.goal, [premise.name for premise in premises], cancellation)
    yield from _use_each(context, premises, matches, features, cancellation)
    # An unspecific lemma matches everywhere, and would displace the others from a set.
    matches = [match for match in matches if premises[match.index].is_specific]
    proved = [match for match in matches if not premises[match.index].is_unproved]
    yield from _use_sets(context, premises, proved, features, cancellation)
    if len(proved) < len(matches):
        yield from _use_sets(context, premises, matches, features | {"is_unproved_set": True}, cancellation)


def _use_each(
    context: GoalContext,
    premises: Sequence[Premise],
    matches: Sequence[PremiseMatch],
    features: Mapping[str, float],
    cancellation: CancellationToken,
) -> Iterator[Action]:
    unfoldable = get_unfoldable(context, cancellation)
    for rank, match in enumerate(match for match in matches if match.is_applicable or match.reverse_locations):
        premise = premises[match.index]
        own_features = {
            **features,
            "lemma_rank": rank,
            "lemma_score": premise.score,
            "lemma_index": match.index,
            "is_unproved": premise.is_unproved,
        }
        yield from _use_one(context, match, own_features, unfoldable)


def _create_grind(
    rule: str, definitions: Sequence[str], lemmas: Sequence[str], features: Mapping[str, float]
) -> Action:
    executed = {name: name for name in definitions} | {name: _DEFAULT_PATTERN + name for name in lemmas}
    return Action(
        rule,
        "grind",
        lemmas=list(executed),
        executed_lemmas=list(executed.values()),
        features=features,
        is_lax=len(lemmas) > 1,
    )


def _use_one(
    context: GoalContext, match: PremiseMatch, features: dict[str, float], unfoldable: Sequence[str]
) -> Iterator[Action]:
    name = match.name
    yield from (apply_backward("lemmas", application, features) for application in match.backward)
    for application in match.forward:
        yield from apply_forward("lemmas", context, application, features)
    for application in match.forward[:_MAX_SIMPA_COUNT]:
        if not application.open_count:
            yield Action("lemmas.simpa", "simpa using", application.term, features=features)
    if match.is_applicable:
        yield _create_grind("lemmas.grind_one", (), [name], features)
    if match.rewrite_locations and not match.is_simp:
        yield Action("lemmas.simp_all_one", "simp_all", lemmas=[name], features=features)
        if TARGET in match.rewrite_locations:
            yield Action("lemmas.simp_one", "simp", lemmas=[name], features=features)
    if match.is_equation:
        for location in match.rewrite_locations[:3]:
            rule = "lemmas.rw" if location == TARGET else "lemmas.rw_at"
            yield Action(
                rule, "rw", lemmas=[name], location=location, features=features | {"is_simp_lemma": match.is_simp}
            )
        if TARGET in match.reverse_locations:
            yield Action("lemmas.rw_reverse", "rw", lemmas=[f"← {name}"], features=features)
            yield Action("lemmas.simp_reverse", "simp", lemmas=[*unfoldable, f"← {name}"], features=features)


def _use_sets(
    context: GoalContext,
    premises: Sequence[Premise],
    matches: Sequence[PremiseMatch],
    features: Mapping[str, float],
    cancellation: CancellationToken,
) -> Iterator[Action]:
    unfoldable, definitions = (get_unfoldable(context, cancellation, 0, tactic) for tactic in ("simp", "grind"))
    rewriting = [match.name for match in matches if match.rewrite_locations and not match.is_simp]
    if rewriting:
        # In a `simp` set, each of these features counts twice.
        squared = {name: 2 * value for name, value in features.items()}
        create_simp_all = partial(Action, "lemmas.simp_all_rewriting_3", "simp_all")
        yield create_simp_all(lemmas=rewriting[:3], features=squared)
        yield create_simp_all(lemmas=[*unfoldable, *rewriting[:3]], features=squared | {"is_unfolding_simp": 1})
    ordered = [match.name for match in sort_by_applicability(matches) if not premises[match.index].is_linear]
    for size in _GRIND_SET_SIZES if ordered else ():
        yield _create_grind(f"lemmas.grind_{size}", (), ordered[:size], features)
        yield _create_grind(f"lemmas.grind_{size}", definitions, ordered[:size], {**features, "is_unfolding_grind": 1})
    if ordered and (nested := get_unfoldable(context, cancellation, 1, "grind")) != definitions:
        yield _create_grind("lemmas.grind_nested", nested, ordered[: _GRIND_SET_SIZES[1]], features)
    if ordered and (predicates := get_library_predicates(context, cancellation, "grind")):
        for rank, size in enumerate(_GRIND_SET_SIZES[:2]):
            unfolded = [*definitions, *predicates]
            yield _create_grind("lemmas.grind_predicates", unfolded, ordered[:size], {**features, "soft_rank": rank})
    if marked := [
        f"{marker} {match.name}"
        for match in matches
        if match.name in ordered and (marker := _get_pattern_marker(match))
    ][:12]:
        yield Action("lemmas.grind_patterns", "grind", lemmas=[*definitions, *marked], features=features, is_lax=True)
    if rewriting:
        universals = [hypothesis.name for hypothesis in context.facts.proofs if hypothesis.head == "∀"][:3]
        composition = ["Function.comp_def"] * any(d.name == "Function.comp" for d in context.facts.definitions)
        yield Action("lemmas.simp_set", "simp", lemmas=rewriting[:6] + universals + composition, features=features)
    facts = [fact.term for match in matches for fact in match.forward if not fact.open_count][:_MAX_SIMPA_COUNT]
    for lemmas in filter(None, (rewriting[:1], rewriting[1:2], unfoldable)):
        for rank, term in enumerate(facts):
            yield Action(
                "lemmas.simpa_set", "simpa", lemmas=lemmas, suffix=f"using {term}", features={**features, "rank": rank}
            )


def _get_pattern_marker(match: PremiseMatch) -> str:
    """The `grind` modifier for the pattern by which the lemma matches the goal."""
    if match.is_equation and (match.rewrite_locations or match.reverse_locations):
        return "=" if match.rewrite_locations else "=_"
    return "←" if match.backward else "→" if match.forward else ""
