"""Goals, states and tactics, with the names and fields of PyPantograph's."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from prover.pantograph.units import Message


class TacticMode(Enum):
    """A goal's mode. As a tactic, it enters that mode."""

    TACTIC = 1
    CONV = 2
    CALC = 3


class Subsumption(Enum):
    NONE = 1
    SUBSUMED = 2
    CYCLE = 3


@dataclass(frozen=True)
class Variable:
    t: str
    v: str | None = None
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.name or '_'} : {self.t}" + (f" := {self.v}" if self.v else "")


@dataclass(frozen=True)
class Goal:
    id: str
    variables: list[Variable]
    target: str
    #: The indices of the siblings that this goal mentions, if the option `printDependentMVars` is set.
    sibling_dep: set[int] | None = None
    name: str | None = None
    mode: TacticMode = TacticMode.TACTIC

    def __str__(self) -> str:
        turnstile = "|" if self.mode is TacticMode.CONV else "⊢"
        heading = [f"case {self.name}"] if self.name else []
        return "\n".join([*heading, *map(str, self.variables), f"{turnstile} {self.target}"])


@dataclass(frozen=True)
class GoalState:
    state_id: int
    goals: list[Goal]
    messages: list[Message] = field(default_factory=list)

    @property
    def is_solved(self) -> bool:
        return not self.goals

    def __str__(self) -> str:
        return "\n".join(map(str, self.goals))


@dataclass(frozen=True)
class SearchTarget:
    goal_state: GoalState


@dataclass(frozen=True)
class Site:
    """Where a tactic acts."""

    goal_id: int | None = None
    auto_resume: bool | None = None

    def serial(self) -> dict[str, Any]:
        fields = {"goalId": self.goal_id, "autoResume": self.auto_resume}
        return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True)
class TacticHave:
    branch: str
    binder_name: str | None = None


@dataclass(frozen=True)
class TacticLet:
    branch: str
    binder_name: str | None = None


@dataclass(frozen=True)
class TacticExpr:
    expr: str


@dataclass(frozen=True)
class TacticDraft:
    expr: str


Tactic = str | TacticHave | TacticLet | TacticExpr | TacticDraft | TacticMode


def get_tactic_fields(tactic: Any) -> dict[str, str]:
    """The payload fields of `goal.tactic`. Classes are matched by name, so that PyPantograph's are accepted too."""
    if isinstance(tactic, str):
        return {"tactic": tactic}
    kind = type(tactic).__name__.removeprefix("Tactic").lower()
    if kind in ("have", "let"):
        return {kind: tactic.branch, "binderName": tactic.binder_name or "this"}
    if kind in ("expr", "draft"):
        return {kind: tactic.expr}
    if kind == "mode":
        return {kind: tactic.name.lower()}
    raise TypeError(f"Expected a tactic, not {tactic!r}")


def parse_goals(payloads: list[dict[str, Any]]) -> list[Goal]:
    indices = {payload["name"]: index for index, payload in enumerate(payloads)}
    goals = []
    for payload in payloads:
        variables = [Variable(v["type"]["pp"], v.get("value", {}).get("pp"), v["userName"]) for v in payload["vars"]]
        terms = [payload["target"], *(v[key] for v in payload["vars"] for key in ("type", "value") if key in v)]
        mentions = [term["dependentMVars"] for term in terms if "dependentMVars" in term]
        siblings = {indices[name] for names in mentions for name in names if name in indices} if mentions else None
        mode = TacticMode[payload.get("fragment", "tactic").upper()]
        goals.append(Goal(payload["name"], variables, payload["target"]["pp"], siblings, payload.get("userName"), mode))
    return goals
