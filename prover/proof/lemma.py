"""An auxiliary lemma that a proof states with `have`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Lemma:
    name: str
    #: The names of `binders`, which are explicit and typed, as in `(n : Nat) (h : 0 < n)`.
    variables: Sequence[str]
    binders: str
    conclusion: str
    #: The hypotheses that its proof removes first. Equal lemmas from different goals are then one goal.
    cleared: Sequence[str] = ()
    #: The calls to induct on, each with the variables to generalize.
    inductions: Sequence[tuple[str, Sequence[str]]] = ()
    #: For a loop invariant: the arguments that start the loop, and the ghost variable for the consumed prefix, if any.
    initial_arguments: Sequence[str] = ()
    consumed: str = ""
    #: Whether it helps any proof of the goal. It is then proved first, and the search starts afresh with it.
    is_preliminary: bool = False

    @property
    def is_invariant(self) -> bool:
        return bool(self.initial_arguments)

    @property
    def signature(self) -> str:
        # A binder could shadow a hypothesis that `clear` names.
        if self.cleared:
            return f"{self.name} : ∀ {self.binders}, {self.conclusion}"
        return f"{self.name} {self.binders} : {self.conclusion}"

    @property
    def opening_tactics(self) -> list[str]:
        return [f"clear {' '.join(self.cleared)}", f"intro {' '.join(self.variables)}"] if self.cleared else []

    @property
    def have_arguments(self) -> str:
        """With these, `have` leaves two goals: the lemma, and the original goal with the lemma as a hypothesis."""
        return "; ".join([f"{self.signature} := ?_", "rotate_left", *self.opening_tactics])
