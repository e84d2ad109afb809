"""The actions that use a lemma or a hypothesis whose arguments are known. `group` is the prefix of their rules."""

from collections.abc import Iterator, Mapping

from prover.generators.context import GoalContext
from prover.lean.messages import Application
from prover.proof.action import Action


def create_obtain(rule: str, term: str, component_count: int, features: Mapping[str, float]) -> Action:
    return Action(rule, "obtain", f"⟨{', '.join('_' * component_count)}⟩ := {term}", features=features)


def apply_backward(group: str, application: Application, features: Mapping[str, float]) -> Action:
    if not application.open_count:
        return Action(f"{group}.exact", "exact", application.term)
    features = {**features, "open_premise_count": application.open_count}
    if application.given_count or ")." in application.term:
        return Action(f"{group}.refine", "refine", application.term, features=features)
    return Action(f"{group}.apply", "apply", application.term.split()[0], features=features)


def apply_forward(
    group: str, context: GoalContext, application: Application, features: Mapping[str, float]
) -> Iterator[Action]:
    """Yields nothing if an earlier step derived the same fact."""
    if any(action.arguments.endswith(f":= {application.term}") for action in context.history):
        return
    if application.component_count > 1:
        yield create_obtain(f"{group}.obtain", application.term, application.component_count, features)
    else:
        features = {
            **features,
            "has_open_premise": bool(application.open_count),
            "prior_have_count": context.count_steps("have"),
        }
        yield Action(
            f"{group}.have", "have", f"{context.get_unused_name('h')} := {application.term}", features=features
        )
