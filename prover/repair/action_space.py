"""The tactics from which a shorter proof is built: a segment's own steps, and automation with its lemmas."""

import re
from collections.abc import Iterator, Sequence

from prover.generators import cases, induction, logic
from prover.generators.context import GoalContext, SearchContext
from prover.generators.definitions import get_unfoldable
from prover.lean.inspection import Span
from prover.lean.messages import LiveGoal
from prover.lean.tactic_cache import TacticCache
from prover.proof.action import Action, has_string_or_comment
from prover.repair.declaration import Declaration
from prover.repair.segments import selects_goal

#: An action, and the negative logarithm of the estimated probability that it is part of a short proof.
type Option = tuple[float, Action]

_RULE = "shortening"
#: No option costs less.
MIN_COST = 1
_PLAIN_COSTS = {"trivial": 1, "omega": 1, "simp": 1.5, "simp_all": 1.5, "grind": 2, "rfl": 2, "assumption": 2}
_PLAIN_COSTS |= {"simp!": 2, "simp_all!": 2, "solve_by_elim": 2.5, "subst_vars": 3}
_LEMMA_COSTS = {"simp": 1, "simp_all": 1, "simp only": 2, "simp_all only": 2.5, "simp!": 2.5}
_NAME_COSTS = {"grind": 1.5, "grind only": 2}
_GENERATED_COSTS = {"split": 1.5, "intros": 1.5, "fun_induction": 1.5, "constructor": 2, "induction": 2.5}
_GENERATED_COSTS |= {"fun_cases": 2.5, "funext": 2.5, "ext": 2.5, "cases": 3, "congr": 3}
#: The author's first step costs the least, and each later one half a unit more.
_MAX_STEP_COST, _SINGLE_LEMMA_COST, _ALTERNATIVE_LIST_COST = 2.5, 3, 0.5
#: The arms of `induction` or `cases`, or the tactic for all goals.
_CONTINUATION = re.compile(r"(?:(?<=\S)\s+with\b(?=[^|]*\|.*=>)|\s*<;>).*", re.DOTALL)
_CONDITIONAL = re.compile(r"if (.+?) then\b.*", re.DOTALL)
_APPLICATION = re.compile(r"(?:exact|refine|apply) \(?([\w.'?!]+)")
#: The term after one of these is a proof.
_PROOF_PREFIXES = ("exact ", "using ", ":= ", "apply ")
#: A name after one of these is a constructor or a tag, which as a lemma only makes automation slower.
_ALTERNATIVE_PREFIXES = (" | ", "\n| ", " | @", "case ")
_PROBE_HEARTBEATS = 200
#: A segment that cites more is left to the segments within it.
_MAX_LEMMA_COUNT = 20


class ActionSpace:
    def __init__(self, declaration: Declaration, span: Span, context: SearchContext, cache: TacticCache) -> None:
        self._declaration, self._context, self._cache = declaration, context, cache
        text = declaration.source.text
        identifiers = filter(span.contains_span, declaration.global_identifiers)
        #: The declarations that `span` cites.
        self._names = list(
            dict.fromkeys(
                declaration.get_text(i) for i in identifiers if not text.endswith(_ALTERNATIVE_PREFIXES, 0, i.start)
            )
        )
        is_too_long = len(self._names) > _MAX_LEMMA_COUNT
        self._names = [] if is_too_long else self._names
        # The outermost node at an offset comes first.
        terms = {n.start: n for n in declaration.syntax_nodes[::-1] if text.endswith(_PROOF_PREFIXES, 0, n.start)}
        self._terms = (
            [] if is_too_long else sorted(filter(span.contains_span, [*declaration.arguments, *terms.values()]))
        )
        steps = sorted(step for block in declaration.blocks for step in block if span.contains_span(step))
        self._steps = list(dict.fromkeys(head for step in steps for head in _get_heads(declaration.get_text(step))))
        self._options: dict[str, list[Option]] = {}
        self._is_simp_lemma: dict[str, bool] = {}

    def get_options(self, goal: LiveGoal) -> list[Option]:
        if goal.key not in self._options:
            options = sorted(self._generate_options(goal), key=lambda option: -option[0])
            self._options[goal.key] = list({action.text: (cost, action) for cost, action in options}.values())
        return self._options[goal.key]

    def create_lemma_tactics(self) -> list[str]:
        return [
            Action(_RULE, tactic, lemmas=lemmas).text
            for tactic in ("simp", "simp_all", "grind")
            if (lemmas := self._filter_names(tactic.removesuffix("_all"), self._names))
        ]

    def _filter_names(self, tactic: str, names: Sequence[str]) -> list[str]:
        return self._context.filter_lemmas(tactic, names, self._cache.cancellation)

    def _generate_options(self, goal: LiveGoal) -> Iterator[Option]:
        context = GoalContext.query(goal, (), self._context, self._cache.cancellation)
        definitions, names = get_unfoldable(context, self._cache.cancellation), self._filter_names("simp", self._names)
        yield from ((cost, Action(_RULE, tactic)) for tactic, cost in _PLAIN_COSTS.items())
        for index, lemmas in enumerate([self._get_terms(goal, names), names, [*names, *definitions], definitions]):
            for tactic, cost in _LEMMA_COSTS.items():
                hypotheses = [] if tactic.startswith("simp_all") else ["*"]
                yield cost + index * _ALTERNATIVE_LIST_COST, Action(_RULE, tactic, lemmas=[*lemmas, *hypotheses])
            for tactic, cost in _NAME_COSTS.items() if index else ():
                accepted = self._filter_names("grind", lemmas)
                yield cost + (index - 1) * _ALTERNATIVE_LIST_COST, Action(_RULE, tactic, lemmas=accepted)
        yield _SINGLE_LEMMA_COST, Action(_RULE, "solve_by_elim", lemmas=names)
        yield from ((_SINGLE_LEMMA_COST, Action(_RULE, "simp_all", lemmas=[name])) for name in names)
        yield from ((_SINGLE_LEMMA_COST, Action(_RULE, "unfold", name)) for name in definitions)
        for index, step in enumerate(self._steps):
            yield min(_MAX_STEP_COST, MIN_COST + index / 2), Action.parse(_RULE, step)
        for module in (logic, induction, cases):
            for action in module.generate_actions(context):
                if isinstance(action, Action) and action.tactic in _GENERATED_COSTS and not action.suffix:
                    yield _GENERATED_COSTS[action.tactic], action

    def _get_terms(self, goal: LiveGoal, names: Sequence[str]) -> list[str]:
        """The lemmas as the author wrote them, or else without their arguments if those are not in scope."""
        declaration, lemmas = self._declaration, list[str]()
        for span in self._terms:
            term = " ".join(declaration.get_text(span).split())
            local_names = {
                declaration.get_text(identifier).partition(".")[0]
                for identifier in filter(span.contains_span, declaration.local_identifiers)
                if declaration.source.text[identifier.start - 1] != "."
            }
            is_usable = local_names <= set(goal.names) and not has_string_or_comment(term)
            if is_usable and term not in names and term not in self._is_simp_lemma:
                probe = f"exfalso; simp -failIfUnchanged only [{term}]"
                self._is_simp_lemma[term] = self._cache.run_tactic(goal, probe, _PROBE_HEARTBEATS).status == "ok"
            if is_usable and self._is_simp_lemma.get(term) and term not in goal.names:
                lemmas.append(term)
            elif (head := term.removeprefix("← ").partition(" ")[0]) in names:
                lemmas.append(head)
        return lemmas


def _get_heads(step: str) -> Iterator[str]:
    """`step` without its branches, and an application without its arguments."""
    head = " ".join(
        _CONTINUATION.sub("", _CONDITIONAL.sub(r"by_cases \1", step) if step.startswith("if ") else step).split()
    )
    if not (selects_goal(head) or has_string_or_comment(head) or head.startswith("match ")):
        yield head
    if application := _APPLICATION.match(step):
        yield f"apply {application[1]}"
