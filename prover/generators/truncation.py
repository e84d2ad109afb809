"""`h : 0 < n ⊢ f (n - 1) = …` gets `obtain ⟨m, rfl⟩ : ∃ m, n = m + 1`: removing `-` and `/` on natural numbers."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.expressions import format_expression
from prover.generators.context import GoalContext
from prover.lean.arithmetic import Expression
from prover.proof.action import Action, DeferredExpansion, Proposal

_OPERATIONS = frozenset({"HSub.hSub", "HDiv.hDiv"})
_MAX_SUBSTITUTION_COUNT = 3


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    statements = (s for s in context.facts.statements if s.head != "∀" and "Nat" in s.constants)
    if "ring_nf" in context.keywords and any(statement.constants & _OPERATIONS for statement in statements):
        yield DeferredExpansion("truncation.expand", partial(_expand, context))


def _expand(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    features = {"prior_step_count": sum(action.rule.startswith("truncation.") for action in context.history)}
    for target in (t for t in arithmetic.get_relations("target") if t.operator == "=" and t.carrier.head == "Nat"):
        for side, other in ((target.right, target.left), (target.left, target.right)):
            atom = arithmetic.get_atom(side, *_OPERATIONS)
            # `omega` divides by numerals only.
            if atom and (atom.head == "HSub.hSub" or atom.operands[1].operator == "numeral"):
                inverse = Expression("+" if atom.head == "HSub.hSub" else "*", (other, atom.operands[1]))
                statement = " = ".join(format_expression(arithmetic, e) for e in (inverse, atom.operands[0]))
                yield Action("truncation.inverse", "suffices", f"{statement} by omega", features=features)
    differences = [a for a in arithmetic.get_goal_atoms().values() if a.head == "HSub.hSub" and a.carrier.head == "Nat"]
    substitutions = [
        (minuend.text, format_expression(arithmetic, atom.operands[1], 2))
        for atom in differences
        if (minuend := arithmetic.get_atom(atom.operands[0])) and minuend.is_variable
        if atom.operands[0].value not in arithmetic.get_atoms(atom.operands[1])
    ]
    for rank, (name, subtrahend) in enumerate(substitutions[:_MAX_SUBSTITUTION_COUNT]):
        new = context.get_unused_name(f"{name}'")
        preamble = [
            f"obtain ⟨{new}, rfl⟩ : ∃ {new}, {name} = {new} + {subtrahend} := ⟨{name} - {subtrahend}, by omega⟩"
        ]
        yield Action(
            "truncation.substitute",
            "simp only",
            lemmas=["Nat.add_sub_cancel"],
            location="*",
            preamble=preamble,
            features=features | {"subst_rank": rank},
        )
