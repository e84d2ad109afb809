"""The replies of the Lean server. The Lean module of the same command says how each field is computed."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from prover.text import SourceText

#: The location of the target, where a hypothesis would have its name.
TARGET = ""


class Message:
    __slots__ = ()
    __pydantic_config__ = ConfigDict(alias_generator=to_camel)


_get_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def parse_message[T](message_type: type[T], payload: object, source: SourceText | None = None) -> T:
    """`source` is the text that the payload's `Offset`s are in."""
    message: T = _get_adapter(message_type).validate_python(payload, context=source)
    return message


def is_core_module(module: str) -> bool:
    return module.startswith("Init.")


@dataclass(frozen=True, slots=True)
class LiveGoal(Message):
    """A goal that a Lean process holds. Every hypothesis in it has a name."""

    state_id: int
    #: Equal for equal goals, in any state and any process.
    key: str
    size: int
    tag: str
    names: tuple[str, ...]
    #: The names that were generated when this goal was created. A script must introduce those that it uses.
    renamed: tuple[str, ...]
    #: Other than for proofs.
    has_metavariables: bool
    text: str = ""


@dataclass(frozen=True, slots=True)
class TacticResult(Message):
    status: Literal["ok", "failed", "timeout"]
    heartbeats: int = 0
    goals: tuple[LiveGoal, ...] = ()
    unproved_dependencies: tuple[str, ...] = ()
    #: The declarations in the proof term, if no goal is left.
    cited: tuple[str, ...] = ()
    has_warning: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class TypeInfo(Message):
    head: str = ""
    unfolded_head: str = ""
    head_symbol: int = 0
    #: The constants that it mentions, other than instances.
    constants: frozenset[str] = frozenset()
    #: Whether it contains an `if` or a `match`.
    has_branches: bool = False
    #: Whether `induction` has a principle that a library registered for it.
    has_eliminator: bool = False
    #: For `∀` and `∃`.
    binder_type_key: str = ""
    body_component_count: int = 1
    #: For an inductive type.
    constructors: Sequence[str] | None = None
    is_recursive: bool = False
    module: str = ""
    type_name: str = ""
    #: Whether an index is not a variable.
    has_rigid_indices: bool = False
    #: The number of entries in `⟨a, b, c⟩`.
    component_count: int = 1
    #: For an equation, a comparison or a divisibility: the head of its sides' type.
    carrier_head: str = ""
    #: For an equation: whether both sides are applications of constructors.
    is_constructor_app: bool = False
    is_substitutable: bool = False
    is_congruent: bool = False

    @property
    def is_structure(self) -> bool:
        return len(self.constructors or ()) == 1 and not self.is_recursive


@dataclass(frozen=True, slots=True, kw_only=True)
class Hypothesis(TypeInfo):
    name: str
    is_proof: bool
    has_value: bool
    dependencies: Sequence[str]
    is_in_target: bool
    type_key: str
    is_recursion_argument: bool
    #: A definition that matches on it together with an argument that is already a constructor, if any.
    blocked_function: str
    #: Whether a statement mentions one of its fields.
    is_projected: bool


@dataclass(frozen=True, slots=True)
class Definition(Message):
    name: str
    module: str
    #: The number of definitions that must be unfolded before this one appears.
    depth: int
    locations: Sequence[str]
    has_branches: bool
    is_recursive: bool
    symbol: int
    #: The symbol of the definition in the goal itself that unfolds to this one.
    root_symbol: int
    #: Whether its value is a proposition or a set.
    is_predicate: bool


@dataclass(frozen=True, slots=True)
class GoalFacts(Message):
    target: TypeInfo = TypeInfo()
    hypotheses: Sequence[Hypothesis] = ()
    definitions: Sequence[Definition] = ()
    #: Whether the target has no free variable.
    is_closed: bool = False
    #: Whether a statement uses an instance of the current file.
    has_local_instance: bool = False
    #: Whether a hypothesis is an instance of a class that is a proposition. It is not among `hypotheses`.
    has_class_proof: bool = False
    #: The monads that the statements and their definitions use, such as `Except`.
    monads: Sequence[str] = ()
    #: The class methods that a statement applies to an instance from neither Lean's core nor Mathlib.
    own_methods: Sequence[str] = ()
    target_symbols: Sequence[int] = ()
    context_symbols: Sequence[int] = ()

    @property
    def proofs(self) -> list[Hypothesis]:
        """The hypotheses that are propositions, the latest first."""
        return [hypothesis for hypothesis in reversed(self.hypotheses) if hypothesis.is_proof]

    @property
    def statements(self) -> list[TypeInfo]:
        return [self.target, *self.proofs]

    @property
    def variables(self) -> list[Hypothesis]:
        return [hypothesis for hypothesis in self.hypotheses if not hypothesis.is_proof]

    @property
    def mentioned_variables(self) -> list[Hypothesis]:
        """Those that occur in the target or in a proposition of the context."""
        names = {name for hypothesis in self.proofs for name in hypothesis.dependencies}
        return [variable for variable in self.variables if variable.is_in_target or variable.name in names]


@dataclass(frozen=True, slots=True)
class Term(Message):
    text: str
    location: str
    type_key: str
    type_head: str
    function: str = ""
    is_constructor_app: bool = False

    @property
    def argument(self) -> str:
        return f"({self.text})" if " " in self.text or self.text.startswith("-") else self.text


@dataclass(frozen=True, slots=True)
class GoalTerms(Message):
    terms: Sequence[Term]
    #: The two sides of the target, if it is an equation.
    sides: Sequence[str]


@dataclass(frozen=True, slots=True)
class Application(Message):
    """A lemma with arguments. `given_count` of its premises are hypotheses, and `open_count` are not."""

    term: str
    open_count: int = 0
    given_count: int = 0
    component_count: int = 1


@dataclass(frozen=True, slots=True)
class PremiseMatch(Message):
    name: str
    #: Its applications that conclude the target, and those that follow from hypotheses.
    backward: Sequence[Application]
    forward: Sequence[Application]
    #: Where its left side or its conclusion occurs, and where its right side does.
    rewrite_locations: Sequence[str]
    reverse_locations: Sequence[str]
    is_equation: bool
    #: Its index in the request.
    index: int = 0
    is_simp: bool = False

    @property
    def is_applicable(self) -> bool:
        return bool(self.backward or self.forward or self.rewrite_locations)


@dataclass(frozen=True, slots=True)
class AvailableTactics(Message):
    parsed: Sequence[str]
    #: The one-word tactics of the project.
    custom: Sequence[str]


#: A lemma's name, and the symbols of its left side or conclusion, of its right side and of its premises.
type LemmaSymbols = tuple[str, list[int], list[int], list[int]]


@dataclass(frozen=True, slots=True)
class FileLemmas(Message):
    lemmas: Sequence[LemmaSymbols]
    unproved: frozenset[str]


@dataclass(frozen=True, slots=True)
class Module(Message):
    name: str
    #: A file that changes with each build.
    path: str | None
    #: The number of its constants that the file can see.
    size: int


#: Source text, with the column in which it starts.
type Excerpt = tuple[str, int]


@dataclass(frozen=True, slots=True)
class AuthoredProof(Message):
    name: str | None
    statement: Excerpt | None
    proof: Excerpt | None
    tactics: Sequence[Excerpt]
    cited: Sequence[str]
    #: The `foo` of each `h.foo`.
    projections: Sequence[str]
    has_match: bool
    is_recursive: bool
    symbols: frozenset[int]


@dataclass(frozen=True, slots=True)
class CounterexampleCandidate(Message):
    values: tuple[tuple[str, str], ...]
    sides: tuple[tuple[str, str], ...]
    #: The propositions that evaluation left to be proved.
    claims: Sequence[LiveGoal]
    is_whole: bool


@dataclass(frozen=True, slots=True)
class ValueTestResult(Message):
    #: The smallest size that has not been fully tested.
    size: int = 0
    #: The number of assignments that satisfied the hypotheses and for which the target could be evaluated.
    test_count: int = 0
    is_exhausted: bool = True
    #: Whether the target evaluated to false, for values that appear to satisfy the hypotheses.
    is_falsified: bool = False
    #: Whether the candidate depends on samples for a quantifier in a statement about rationals or reals.
    is_speculative: bool = False
    candidate: CounterexampleCandidate | None = None
    heartbeats: int = 0
