"""What a generator proposes for a goal. It has no weights: the scorer derives those from `rule` and `features`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from prover.cancellation import CancellationToken
from prover.errors import RequestError
from prover.proof.lemma import Lemma

_LEMMA_LIST = re.compile(
    r"((?:simp|simp_all|simpa|grind|solve_by_elim)(?: only)?(?: \+\w+| \([^()]*\))*) \[([^\[\]]+)\](?: at (.+)| (.+))?"
)
_STRENGTHENING_KEYWORDS = ("apply", "refine", "left", "right", "congr", "exfalso", "clear")
_REDUNDANT_BY = re.compile(r"\Aexact (?:by (.+)|\(by ([^()]+)\))\Z")


def has_string_or_comment(text: str) -> bool:
    """Whether `text` may contain either. Splitting such a text could turn its content into syntax."""
    return any(mark in text for mark in ('"', "--", "/-", "«"))


@dataclass(slots=True, eq=False)
class Action:
    """The tactic `tactic arguments [lemmas] generalizing … at location suffix`. Treat it as immutable."""

    #: Its entry in the scorer's weights, as `generator.name`.
    rule: str
    #: The keyword with its options, such as `simp only`.
    tactic: str
    arguments: str = ""
    lemmas: Sequence[str] = ()
    generalizing: Sequence[str] = ()
    location: str = ""
    suffix: str = ""
    features: Mapping[str, float] = field(default_factory=dict)
    #: Spellings of `tactic` and of `lemmas` with the same effect that Lean runs faster.
    executed_tactic: str = ""
    executed_lemmas: Sequence[str] = ()
    #: Tactics that run first, each on a line of its own. Minimization may drop any of them.
    preamble: Sequence[str] = ()
    #: For a `have` that states a lemma. Its first subgoal is the lemma.
    lemma: Lemma | None = None
    #: Whether `grind` runs with `+lax`, which skips the lemmas that it rejects. A proof must then omit those.
    is_lax: bool = False
    #: Whether this `simp` lists lemmas that may not apply. Those must go before a linter sees the proof.
    has_optional_lemmas: bool = False
    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.lemmas = tuple(dict.fromkeys(self.lemmas))
        self.text = self._render_text(self.tactic, self.lemmas)

    @staticmethod
    def parse(rule: str, text: str, features: Mapping[str, float] | None = None) -> Action:
        """For text from an author, a model or Lean. The only place where a tactic is read back."""
        text = _REDUNDANT_BY.sub(lambda match: match[1] or match[2], text)
        if not has_string_or_comment(text) and (match := _LEMMA_LIST.fullmatch(text)):
            lemmas = re.split(r", (?![^(⟨]*[)⟩])", match[2])
            return Action(
                rule, match[1], lemmas=lemmas, location=match[3] or "", suffix=match[4] or "", features=features or {}
            )
        tactic, _, arguments = text.partition(" ")
        return Action(rule, tactic, arguments, features=features or {})

    @property
    def keyword(self) -> str:
        return self.tactic.partition(" ")[0]

    @property
    def is_strengthening(self) -> bool:
        """Whether it may turn a true goal into a false one."""
        return self.tactic.startswith(_STRENGTHENING_KEYWORDS)

    @property
    def executed_text(self) -> str:
        tactic = (self.executed_tactic or self.tactic) + " +lax" * self.is_lax
        return self._render_text(tactic, dict.fromkeys(self.executed_lemmas or self.lemmas))

    def _render_text(self, tactic: str, lemmas: Iterable[str]) -> str:
        text = f"{tactic} {self.arguments}" if self.arguments else tactic
        if lemmas:
            text += f" [{', '.join(lemmas)}]"
        if self.generalizing:
            text += f" generalizing {' '.join(self.generalizing)}"
        if self.location:
            text += f" at {self.location}"
        return "\n".join([*self.preamble, f"{text} {self.suffix}" if self.suffix else text])


@dataclass(frozen=True, slots=True, eq=False)
class DeferredExpansion:
    """Proposals that are expensive to generate, so that generating them is scheduled like an action."""

    rule: str
    generate: Callable[[CancellationToken], Iterable[Proposal]]
    features: Mapping[str, float] = field(default_factory=dict)
    #: It is not run while this is false.
    is_ready: Callable[[], bool] = lambda: True
    #: The name under which profiles list it and its proposals, if not that of its own generator.
    source: str = ""

    def expand(self, cancellation: CancellationToken) -> list[Proposal]:
        try:
            return list(self.generate(cancellation))
        except RequestError:
            # Lean could not answer the query for this goal, or this build lacks the feature.
            return []


type Proposal = Action | DeferredExpansion
