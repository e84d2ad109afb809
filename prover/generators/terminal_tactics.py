"""`a b : Nat ⊢ a + b = b + a` gets `omega`: tactics that need no arguments."""

from collections.abc import Iterator

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.proof.action import Action, DeferredExpansion, Proposal

_KEYWORDS = (
    "assumption",
    "rfl",
    "omega",
    "simp",
    "contradiction",
    "trivial",
    "simp_all",
    "grind",
    "solve_by_elim",
    "ac_rfl",
    "bv_omega",
)
_ACTIONS = (
    *(Action(f"terminal_tactics.{keyword}", keyword) for keyword in _KEYWORDS),
    Action("terminal_tactics.simp_arith", "simp +arith"),
    Action("terminal_tactics.simp_all_decide", "simp_all +decide"),
    Action("terminal_tactics.simp_all_zeta", "simp_all +zetaDelta"),
    Action("terminal_tactics.grind_deep", "grind (splits := 40) (gen := 12) (ematch := 12)"),
)


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    yield from _ACTIONS
    if context.facts.target.head == "True":
        yield Action("terminal_tactics.true", "trivial")
    if context.facts.is_closed:
        yield Action("terminal_tactics.decide", "decide")
        yield Action("terminal_tactics.decide_kernel", "decide +kernel")
    yield Action("terminal_tactics.cbv_closed" if context.facts.is_closed else "terminal_tactics.cbv", "cbv")
    environment = context.search.hole.environment

    def build_index(_: CancellationToken) -> Iterator[Proposal]:
        exact = Action("terminal_tactics.exact", "exact?")
        yield DeferredExpansion(
            "terminal_tactics.await_index", lambda _: [exact], is_ready=environment.build_exact_index()
        )

    # For Mathlib's lemmas, `terms` and `compositions` find the same proofs, and the index would take a core from them.
    if not context.has_mathlib and environment.allows_tactic("exact?"):
        yield DeferredExpansion("terminal_tactics.build_index", build_index)
