"""`⊢ double 0 = 0` gets `simp [double]`: terminal tactics that may unfold the goal's definitions, and `unfold`."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.lean.messages import TARGET, Definition, is_core_module
from prover.proof.action import Action, DeferredExpansion, Proposal

_NOTATION = {
    "Not",
    "Ne",
    "id",
    "ite",
    "dite",
    "cond",
    "GE.ge",
    "GT.gt",
    "Function.comp",
    "bne",
    "decide",
    "not",
    "and",
    "or",
    "Nat.cast",
    "Int.cast",
}
_MAX_LIBRARY_COUNT, _MAX_RARE_LEMMA_COUNT = 8, 12


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if context.own_definitions or _get_predicates(context):
        yield DeferredExpansion("definitions.expand_own", partial(_unfold_own, context))
    if any(definition.is_recursive for definition in _get_library_definitions(context)):
        yield DeferredExpansion("definitions.expand_rare", partial(_unfold_rare, context))
    yield DeferredExpansion("definitions.expand_library", partial(_unfold_library, context))


def get_unfoldable(
    context: GoalContext, cancellation: CancellationToken, depth: int = 0, tactic: str = "simp"
) -> list[str]:
    """The names of the goal's own definitions, up to `depth`, that `tactic` can unfold."""
    names = [definition.name for definition in context.own_definitions if definition.depth <= depth]
    return context.search.filter_lemmas(tactic, names, cancellation)


def get_library_predicates(context: GoalContext, cancellation: CancellationToken, tactic: str = "simp") -> list[str]:
    """The names of the goal's other definitions that `tactic` can unfold, if they are propositions or sets."""
    names = [definition.name for definition in _get_library_definitions(context) if definition.is_predicate]
    return context.search.filter_lemmas(tactic, names[:_MAX_LIBRARY_COUNT], cancellation)


def _get_library_definitions(context: GoalContext) -> list[Definition]:
    """Those of Lean's core come last."""
    library = (
        definition
        for definition in context.facts.definitions
        if definition.depth == 0 and definition not in context.own_definitions and definition.name not in _NOTATION
    )
    return sorted(library, key=lambda definition: is_core_module(definition.module))


def _get_predicates(context: GoalContext) -> list[str]:
    """The project's inductive propositions that the goal states."""
    types = [context.facts.target, *context.facts.proofs]
    return list(dict.fromkeys(info.type_name for info in types if info.type_name and not is_core_module(info.module)))


def _unfold_own(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    unfoldable = get_unfoldable(context, cancellation)
    definitions = [definition for definition in context.own_definitions if definition.name in unfoldable]
    in_target = [definition.name for definition in definitions if TARGET in definition.locations]
    in_file = [definition.name for definition in definitions if not definition.module]
    # Functional induction has already unfolded its function. The remaining calls must match the hypotheses.
    inducted = tuple(action.arguments for action in context.history if action.tactic == "fun_induction")
    folded = [name for name in unfoldable if not any(call.startswith(name) for call in inducted)]
    for names, is_subset in ((unfoldable, False), (folded, False), (in_target, True), (in_file, True)):
        yield Action("definitions.simp_all", "simp_all", lemmas=names, features={"is_subset": is_subset})
        accepted = context.search.filter_lemmas("grind", names, cancellation)
        yield Action("definitions.grind", "grind", lemmas=accepted, features={"is_subset": is_subset})
    yield Action("definitions.simp", "simp", lemmas=in_target)
    if in_target:
        yield Action("definitions.simp_only", "simp only", lemmas=in_target)
    yield DeferredExpansion("definitions.expand_nested", partial(_unfold_nested, context))
    for definition in definitions:
        name, is_in_target = definition.name, TARGET in definition.locations
        features = {
            "peer_count": len(definitions),
            "is_outside_target": not is_in_target,
            "is_imported": bool(definition.module),
        }
        yield Action("definitions.simp_all_one", "simp_all", lemmas=[name], features=features)
        yield Action("definitions.grind_one", "grind", lemmas=[name], features=features)
        if is_in_target:
            yield Action("definitions.simp_one", "simp", lemmas=[name], features=features)
            yield Action(
                "definitions.unfold", "unfold", name, features=features | {"has_branches": definition.has_branches}
            )
        for location in [location for location in definition.locations if location != TARGET][-2:]:
            yield Action("definitions.simp_at", "simp", lemmas=[name], location=location, features=features)
            yield Action("definitions.unfold_at", "unfold", name, location=location, features=features)


def _unfold_nested(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    if predicates := context.search.filter_lemmas("grind", _get_predicates(context), cancellation):
        yield Action(
            "definitions.grind_predicates",
            "grind",
            lemmas=predicates + get_unfoldable(context, cancellation, 0, "grind"),
        )
    yield DeferredExpansion("definitions.expand_bodies", partial(_unfold_bodies, context))
    for depth in (1, 2):
        names, features = get_unfoldable(context, cancellation, depth), {"is_second_level": depth == 2}
        in_target = [d.name for d in context.own_definitions if d.name in names and TARGET in d.locations]
        yield Action("definitions.simp_nested", "simp", lemmas=in_target, features=features)
        yield Action("definitions.simp_all_nested", "simp_all", lemmas=names, features=features)
        yield Action(
            "definitions.grind_nested",
            "grind",
            lemmas=get_unfoldable(context, cancellation, depth, "grind"),
            features=features,
        )


def _unfold_bodies(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    """Where patterns overlap, a definition's equations have side conditions that `eq_def` does not."""
    bodies = {d.name: f"{d.name}.eq_def" for d in context.own_definitions if d.has_branches and d.depth <= 1}
    if accepted := context.search.filter_lemmas("grind", bodies.values(), cancellation):
        others = [name for name in get_unfoldable(context, cancellation, 0, "grind") if name not in bodies]
        yield Action("definitions.grind_bodies", "grind", lemmas=accepted + others)


def _unfold_rare(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """A library's recursive function with few lemmas, such as `Nat.repeat`, is used through its equations."""
    recursive = (definition for definition in _get_library_definitions(context) if definition.is_recursive)
    count_lemmas = partial(context.search.count_imported_lemmas, cancellation=cancellation)
    rare = [definition.name for definition in recursive if count_lemmas([definition.symbol]) <= _MAX_RARE_LEMMA_COUNT]
    for tactic, probe in (("simp_all", "simp"), ("grind", "grind")):
        if names := context.search.filter_lemmas(probe, rare, cancellation):
            own = get_unfoldable(context, cancellation, 0, probe)
            yield Action(f"definitions.{tactic}_rare", tactic, lemmas=own + names)


def _unfold_library(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    library = _get_library_definitions(context)[:_MAX_LIBRARY_COUNT]
    for tactic, probe in (("simp_all", "simp"), ("grind", "grind")):
        own = get_unfoldable(context, cancellation, 0, probe)
        names = context.search.filter_lemmas(probe, [definition.name for definition in library], cancellation)
        yield Action(f"definitions.{tactic}_library", tactic, lemmas=own + names)
        for name in names:
            yield Action(
                f"definitions.{tactic}_library_one",
                tactic,
                lemmas=[*own, name],
                features={"alternative_count": len(names)},
            )
    for definition in library:
        if TARGET in definition.locations:
            yield Action(
                "definitions.unfold_library", "unfold", definition.name, features={"alternative_count": len(library)}
            )
