"""`h : (do let x ← f a; g x) = .ok r` gets `simp only [bind, Except.bind] at *`: class methods become their instances.

`simp` and `grind` see through neither a monad's operations nor the notation of a project's own instance.
"""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.definitions import get_unfoldable
from prover.proof.action import Action, DeferredExpansion, Proposal

_MONAD_METHODS = ("bind", "pure", "Functor.map")
_THROWING = ("throw", "throwThe", "MonadExceptOf.throw")
_LIFTING = ("liftM", "monadLift", "MonadLift.monadLift")
_STATE = ("get", "getThe", "MonadStateOf.get", "set", "modify", "modifyGet", "MonadStateOf.modifyGet")
#: For each monad: the further methods that it has, and the definitions in its namespace that implement them all.
_MONADS = {
    "Except": (_THROWING, ("bind", "pure", "map", "mapError")),
    "ExceptT": ((*_THROWING, *_LIFTING), ("run", "mk", "bind", "bindCont", "pure", "map", "lift")),
    "OptionT": ((*_LIFTING, "failure"), ("run", "mk", "bind", "pure", "fail", "lift")),
    "StateT": ((*_STATE, *_LIFTING), ("run", "run'", "bind", "pure", "map", "get", "set", "modifyGet", "lift")),
    "ReaderT": ((*_LIFTING, "read", "readThe", "MonadReaderOf.read"), ("run", "bind", "pure", "read")),
    "EStateM": ((*_STATE, *_THROWING), ("run", "bind", "pure", "map", "get", "set", "modifyGet", "throw")),
}
#: `Option` has lemmas for its operations, of which `simp` lacks these.
_OPTION_LEMMAS = ("Option.bind_eq_some_iff", "Option.bind_eq_none_iff")


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if not _MONADS.keys().isdisjoint(context.facts.monads) or "Option" in context.facts.monads:
        yield DeferredExpansion("methods.expand_monads", partial(_unfold_monads, context))
    if context.facts.own_methods:
        yield DeferredExpansion("methods.expand_instances", partial(_unfold_instances, context))


def _unfold_monads(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    monads = [monad for monad in context.facts.monads if monad in _MONADS]
    names = [*_MONAD_METHODS] if monads else [*_OPTION_LEMMAS]
    for monad in monads:
        further_methods, definitions = _MONADS[monad]
        names += [*further_methods, *(f"{monad}.{definition}" for definition in definitions)]
    methods = context.search.filter_lemmas("simp", names, cancellation)
    lemmas = [*get_unfoldable(context, cancellation), *methods]
    features = {"is_repeated": any(action.rule.startswith("methods.") for action in context.history)}
    yield _create_simp("methods.monad_simp_only", "simp only", lemmas, features, "*")
    nested = [*get_unfoldable(context, cancellation, 1), *methods]
    yield _create_simp("methods.monad_simp_nested", "simp only", nested, features, "*")
    yield _create_simp("methods.monad_simp_all", "simp_all", lemmas, features)


def _unfold_instances(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    methods = context.search.filter_lemmas("simp", context.facts.own_methods, cancellation)
    if methods:
        yield _create_simp("methods.instance_simp_only", "simp only", methods, {}, "*")
        lemmas = [*methods, *get_unfoldable(context, cancellation, 1)]
        yield _create_simp("methods.instance_simp_all", "simp_all", lemmas, {})


def _create_simp(rule: str, tactic: str, lemmas: list[str], features: dict[str, bool], location: str = "") -> Action:
    return Action(rule, tactic, lemmas=lemmas, location=location, features=features, has_optional_lemmas=True)
