"""Pantograph's commands as methods, independent of the transport."""

import json
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prover.errors import RequestError, TacticFailure
from prover.lean.connection import Json
from prover.lean.model_queries import RequestSender
from prover.pantograph.goals import (
    Goal,
    GoalState,
    SearchTarget,
    Site,
    Subsumption,
    Tactic,
    get_tactic_fields,
    parse_goals,
)
from prover.pantograph.units import CheckTrackResult, CompilationUnit, Message


class ParseError(RequestError):
    """The text does not start with a phrase of the syntax category."""


class ExprError(RequestError):
    """The root goal's proof is incomplete or unsafe."""


def fetch_goals(send: RequestSender, state_id: int) -> list[Goal]:
    return parse_goals(send("goal.print", {"stateId": state_id, "goals": True})["goals"])


class Client(ABC):
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self.to_remove_goal_states: list[int] = []
        #: Of two concurrent changes to the environment, Lean would keep only the later.
        self._environment_lock = threading.Lock()

    @abstractmethod
    def run(self, cmd: str, payload: Json) -> Json:
        """The reply to any command, errors included."""

    def is_automatic(self) -> bool:
        return bool(self.options.get("automaticMode", True))

    def gc(self) -> None:
        """Frees the states that Python no longer references."""
        state_ids = self.to_remove_goal_states[:]
        del self.to_remove_goal_states[: len(state_ids)]
        self._send_request("goal.delete", {"stateIds": state_ids})

    def goal_start(self, expr: str) -> GoalState:
        reply = self._send_request("goal.start", {"expr": expr})
        return self._track_state(GoalState(reply["stateId"], [Goal(reply["root"], [], expr)]))

    def goal_tactic(self, state: GoalState, tactic: Tactic, site: Site = Site()) -> GoalState:  # noqa: B008
        reply = self._send_request(
            "goal.tactic", {"stateId": state.state_id, **site.serial(), **get_tactic_fields(tactic)}
        )
        if "parseError" in reply:
            raise TacticFailure(reply["parseError"])
        if "goals" not in reply:
            raise TacticFailure("\n".join(message["data"] for message in reply["messages"]))
        next_state = self._parse_state(reply)
        if reply["hasSorry"] or reply["hasUnsafe"]:
            raise TacticFailure("The proof contains a sorry" if reply["hasSorry"] else "The proof is unsafe")
        return next_state

    def is_solved_by(self, state: GoalState, tactic: str) -> bool:
        return self.run("goal.tactic", {"stateId": state.state_id, "tactic": tactic}).get("goals") == []

    def goal_continue(self, target: GoalState, branch: GoalState) -> GoalState:
        return self._parse_state(
            self._send_request("goal.continue", {"target": target.state_id, "branch": branch.state_id})
        )

    def goal_resume(self, state: GoalState, goals: list[Goal]) -> GoalState:
        return self._parse_state(
            self._send_request("goal.continue", {"target": state.state_id, "goals": [g.id for g in goals]})
        )

    def goal_root(self, state: GoalState) -> str | None:
        """The complete proof term, or `None` before the first tactic."""
        reply = self._send_request("goal.print", {"stateId": state.state_id, "rootExpr": True})
        for field, defect in (("Sorry", "a sorry"), ("Unsafe", "an unsafe constant"), ("MVar", "an open goal")):
            if reply.get(f"rootHas{field}"):
                raise ExprError(f"The proof of the root goal contains {defect}")
        return str(reply["root"]["pp"]) if "root" in reply else None

    def goal_subsume(
        self, state: GoalState, goal: Goal, candidates: Sequence[Goal], src_state: GoalState | None = None
    ) -> tuple[Subsumption, GoalState | None, Goal | None]:
        """Solves `goal` by the first of `candidates` that implies it. Those are goals of `src_state`, or of `state`."""
        by_id = {candidate.id: candidate for candidate in candidates}
        request = {"stateId": state.state_id, "goal": goal.id, "candidates": list(by_id)}
        reply = self._send_request("goal.subsume", request | {"srcStateId": src_state and src_state.state_id})
        remaining_goals = [other for other in state.goals if other.id != goal.id]
        next_state = self._track_state(GoalState(reply["stateId"], remaining_goals)) if "stateId" in reply else None
        return Subsumption[reply["result"].upper()], next_state, by_id.get(reply.get("subsumptor", ""))

    def goal_save(self, goal_state: GoalState, path: str | Path) -> None:
        self._send_request("goal.save", {"stateId": goal_state.state_id, "path": str(Path(path).absolute())})

    def goal_load(self, path: str | Path) -> GoalState:
        state_id = self._send_request("goal.load", {"path": str(Path(path).absolute())})["stateId"]
        return self._track_state(GoalState(state_id, fetch_goals(self._send_request, state_id)))

    def expr_type(self, expr: str) -> str:
        return str(self._send_request("expr.echo", {"expr": expr})["type"]["pp"])

    def env_inspect(self, name: str, print_value: bool = False, print_dependency: bool = False) -> Json:
        return self._send_request(
            "env.inspect", {"name": name, "value": print_value, "dependency": print_dependency, "source": True}
        )

    def env_add(self, name: str, levels: Sequence[str], t: str, v: str, is_theorem: bool = True) -> None:
        """Declares `name`, with the type `t` and the value `v`."""
        request = {"name": name, "levels": list(levels), "type": t, "value": v, "isTheorem": is_theorem}
        self._update_environment("env.add", request)

    def env_catalog(self, module_prefix: str | None = None, invert_filter: bool = False) -> list[str]:
        """The names of the constants, each after a letter for its kind, such as `d` or `t`."""
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory) / "catalog"
            request = {"filename": str(output), "modulePrefix": module_prefix, "invertFilter": invert_filter}
            self._send_request("env.catalog", request)
            return output.read_text(encoding="utf-8").split("\n")[:-1]

    def env_module_read(self, module: str) -> Json:
        return self._send_request("env.module_read", {"module": module})

    def env_parse(self, src: str, category: str = "tactic") -> tuple[str, str]:
        """Splits `src` after its first phrase of `category`."""
        end = self._send_request("env.parse", {"input": src, "category": category})["pos"]
        return src.encode()[:end].decode(), src.encode()[end:].decode()

    def env_save(self, path: str | Path) -> None:
        self._update_environment("env.save", {"path": str(Path(path).absolute())})

    def env_load(self, path: str | Path) -> None:
        self._update_environment("env.load", {"path": str(Path(path).absolute())})

    def load_header(self, header: str) -> None:
        self._update_environment("frontend.process", {"file": header, "readHeader": True, "inheritEnv": True})

    def load_definitions(self, snippet: str) -> None:
        self._update_environment("frontend.process", {"file": snippet, "inheritEnv": True})

    def check_track(self, src: str, dst: str) -> CheckTrackResult:
        reply = self._send_request("frontend.track", {"src": src, "dst": dst})
        src_messages, dst_messages = (list(map(Message.parse, reply[key])) for key in ("srcMessages", "dstMessages"))
        return CheckTrackResult(src_messages, dst_messages, reply.get("failure"))

    def refactor_search_target(self, code: str, core_options: Sequence[str] = ()) -> str:
        """Merges each definition that is a `sorry`, and the unproved theorems about it, into one of a subtype."""
        return str(self._send_request("frontend.refactor", {"file": code, "coreOptions": list(core_options)})["file"])

    def check_compile(self, code: str, new_constants: bool = False, read_header: bool = False) -> list[CompilationUnit]:
        reply = self._send_request(
            "frontend.process", {"file": code, "newConstants": new_constants, "readHeader": read_header}
        )
        return [CompilationUnit.parse(unit) for unit in reply["units"]]

    def load_sorry(self, src: str, binder_name: str | None = None, ignore_values: bool = False) -> list[SearchTarget]:
        request = {"file": src, "binderName": binder_name, "ignoreValues": ignore_values}
        targets = self._send_request("frontend.distil", request)["targets"]
        return [SearchTarget(self._track_state(GoalState(t["stateId"], parse_goals(t["goals"])))) for t in targets]

    def tactic_invocations(self, file_name: str | Path) -> list[CompilationUnit]:
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory) / "invocations.json"
            request = {"fileName": str(file_name), "readHeader": True, "invocations": str(output)}
            units = self._send_request("frontend.process", request)["units"]
            steps = json.loads(output.read_bytes())["units"]
        return [CompilationUnit.parse(unit | invocations) for unit, invocations in zip(units, steps, strict=True)]

    def _send_request(self, command: str, payload: Json) -> Json:
        reply = self.run(command, payload)
        if "error" in reply:
            raise (ParseError if reply["error"] == "parse" else RequestError)(reply["desc"])
        return reply

    def _update_environment(self, command: str, payload: Json) -> None:
        with self._environment_lock:
            self._send_request(command, payload)

    def _parse_state(self, reply: Json) -> GoalState:
        messages = [Message.parse(message) for message in reply.get("messages", [])]
        return self._track_state(GoalState(reply["nextStateId"], parse_goals(reply["goals"]), messages))

    def _track_state(self, state: GoalState) -> GoalState:
        weakref.finalize(state, self.to_remove_goal_states.append, state.state_id).atexit = False
        return state
