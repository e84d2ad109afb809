"""The reply to `goal.arithmetic`: a goal's equations and comparisons, as expression trees over atoms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from prover.lean.messages import Message

type Comparison = Literal["=", "≠", "≤", "<", "∣"]
#: The first operand of `∀` or `∃` is its variable.
type Connective = Literal["∧", "∨", "¬", "→", "↔", "∀", "∃", "∈", "unknown"]

#: An application of one of these is an atom of a formula. Any other predicate is `unknown`.
PREDICATES = ("Nat.Prime", "Nat.Coprime", "Even", "Odd", "IsSquare")


@dataclass(frozen=True, slots=True)
class Carrier(Message):
    """A type, and whether its subtraction and its division are exact."""

    text: str
    head: str
    has_subtraction: bool
    has_division: bool

    @property
    def is_integral(self) -> bool:
        return self.head in ("Nat", "Int")


@dataclass(frozen=True, slots=True)
class Expression(Message):
    operator: Literal["+", "-", "*", "/", "^", "numeral", "atom"] | Comparison | Connective
    operands: tuple[Expression, ...] = ()
    #: A numeral's value, or an atom's index.
    value: int = 0

    def iterate_nodes(self) -> Iterator[Expression]:
        yield self
        for operand in self.operands:
            yield from operand.iterate_nodes()

    def get_conjuncts(self) -> list[Expression]:
        return [conjunct.body for conjunct in Formula("", self).iterate_conjuncts()]


@dataclass(frozen=True, slots=True)
class Atom(Message):
    """A term that is not a ring operation. `text` needs no parentheses as an operand of one."""

    text: str
    head: str
    operands: tuple[Expression, ...]
    is_variable: bool
    carrier: Carrier

    @property
    def is_integer_variable(self) -> bool:
        return self.is_variable and self.carrier.is_integral


@dataclass(frozen=True, slots=True)
class Relation(Message):
    #: A `condition` is a conjunct of an existential target, and a `universal` the body of a quantified hypothesis.
    role: Literal["target", "fact", "condition", "universal", "other"]
    proof: str
    #: The atom of each enclosing binder, or `None` for a premise.
    binders: tuple[int | None, ...]
    operator: Comparison
    left: Expression
    right: Expression
    carrier: Carrier

    @property
    def body(self) -> Expression:
        return Expression(self.operator, (self.left, self.right))

    def iterate_nodes(self) -> Iterator[Expression]:
        yield from self.left.iterate_nodes()
        yield from self.right.iterate_nodes()


@dataclass(frozen=True, slots=True)
class Formula(Message):
    """A whole statement. `proof` is empty for the target."""

    proof: str
    body: Expression

    def split_universal(self) -> tuple[Expression, list[Expression], Expression] | None:
        """The variable, the premises and the conclusion of `∀ x, p → … → q`."""
        if self.body.operator != "∀":
            return None
        (variable, conclusion), premises = self.body.operands, []
        while conclusion.operator == "→":
            premise, conclusion = conclusion.operands
            premises.append(premise)
        return variable, premises, conclusion

    def iterate_conjuncts(self) -> Iterator[Formula]:
        if self.body.operator != "∧":
            yield self
            return
        for number, operand in enumerate(self.body.operands, 1):
            yield from Formula(f"{self.proof}.{number}", operand).iterate_conjuncts()


@dataclass(frozen=True, slots=True)
class Summand(Message):
    """The function that a `Finset.sum` or a `Finset.prod` ranges over."""

    atom_index: int
    binder: Expression
    body: Expression


@dataclass(frozen=True, slots=True)
class Arithmetic(Message):
    atoms: Sequence[Atom]
    relations: Sequence[Relation]
    #: Both are empty unless the request has `hasFormulas`.
    formulas: Sequence[Formula]
    summands: Sequence[Summand]

    @property
    def conjuncts(self) -> list[Formula]:
        """Of the hypotheses."""
        return [conjunct for formula in self.formulas if formula.proof for conjunct in formula.iterate_conjuncts()]

    def get_relations(self, *roles: str) -> list[Relation]:
        return [relation for relation in self.relations if relation.role in roles]

    def get_atom_indices(self, expression: Expression) -> list[int]:
        """Includes the atoms in the operands of atoms."""
        outer = [node.value for node in expression.iterate_nodes() if node.operator == "atom"]
        inner = (self.get_atom_indices(operand) for index in outer for operand in self.atoms[index].operands)
        return list(dict.fromkeys([*outer, *(index for indices in inner for index in indices)]))

    def get_atoms(self, *expressions: Expression) -> dict[int, Atom]:
        """By index. Includes the atoms in the operands of atoms."""
        return {index: self.atoms[index] for e in expressions for index in self.get_atom_indices(e)}

    def get_goal_atoms(self) -> dict[int, Atom]:
        """Those outside of binders, the target's first."""
        return self.get_atoms(*(relation.body for relation in self.get_relations("target", "other", "fact")))

    def get_atom(self, expression: Expression, *heads: str) -> Atom | None:
        """The atom that `expression` is, if it has one of `heads` or none is given."""
        atom = self.atoms[expression.value] if expression.operator == "atom" else None
        return atom if atom and (not heads or atom.head in heads) else None
