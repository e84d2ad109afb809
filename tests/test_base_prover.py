"""`BaseProver`, as a researcher uses it."""

import contextlib
import gc
import logging
import threading
from collections import Counter

import networkx as nx
import pytest

from prover import BaseProver, BestFirstProver, SearchState, Server, TacticHave, Theorem
from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from tests.proving import assert_filled, assert_provable, load_file, open_solver, run_lean

SWAP = "∀ {p q : Prop}, p ∧ q → q ∧ p"


class TableProver(BaseProver):
    """Proposes the tactics that `table` lists for a goal's target, or else those under `*`."""

    def __init__(self, table, whole_proof=""):
        self.table, self.whole_proof, self.request_counts = table, whole_proof, Counter()

    def next_tactic(self, state, goal_id):
        tactics = self.table.get(state.goals[goal_id].target, self.table.get("*", []))
        self.request_counts[key := (str(state), goal_id)] += 1
        return tactics[self.request_counts[key] - 1] if self.request_counts[key] <= len(tactics) else None

    def generate_whole_proof(self, theorem):
        self.theorem = theorem
        return self.whole_proof


def create_swap_prover():
    return TableProver({"*": ["assumption", "intro p q h", "exact h.1", "exact h.2", "constructor"]})


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


def is_proof(goal, lines):
    return run_lean(f"example : {goal} := by\n" + "".join(f"  {line}\n" for line in lines)).count("error") == 0


def test_a_subclass_proves_a_goal(server, capsys):
    prover = create_swap_prover()
    result, lines = prover.search(server, goal=SWAP, verbose=True)
    assert result.success and result.n_goals_root == 1 and result.steps > 4 and result.duration > 0
    assert lines == ["intro p q h", "constructor", "exact h.2", "exact h.1"]
    assert "depth 1, goal 0: constructor" in capsys.readouterr().out
    graph = prover.search_graph
    assert all(isinstance(state, SearchState) for _, state in graph.nodes(data="state"))
    failures = [edge for *_, edge in graph.edges(data=True) if edge["label"] == "failure"]
    assert {"tactic": "assumption", "goal_id": 0, "step": 1}.items() <= failures[0].items()


def test_a_subclass_fills_a_hole():
    assert "exact h.2" in assert_filled(f"example : {SWAP} := sorry", create_swap_prover())


def test_a_whole_proof_fills_a_hole():
    prover = TableProver({}, whole_proof="  constructor\n  · exact h.2\n  · exact h.1\n")
    assert_provable("theorem swap (p q : Prop) (h : p ∧ q) : q ∧ p := by sorry", prover)
    assert prover.theorem == Theorem("swap", "theorem swap (p : Prop) (q : Prop) (h : p ∧ q) : q ∧ p := by")


def test_an_open_sibling_is_no_success(server):
    result, lines = TableProver({"*": ["rfl", "constructor"]}).search(server, goal="1 = 1 ∧ 1 = 2")
    assert not result.success and lines is None


def test_equal_states_merge(server):
    prover = TableProver({"1 = 2": ["symm"], "2 = 1": ["symm"]})
    assert not prover.search(server, goal="1 = 2")[0].success
    assert set(prover.search_graph.edges) == {(0, 1), (1, 0)}


@pytest.mark.parametrize(
    ("goal", "table"),
    [
        (
            "1 = 1 ∧ (True ∧ [2] ≠ [])",
            {"1 = 1": ["rfl"], "True": ["trivial"], "[2] ≠ []": ["simp"], "*": ["constructor"]},
        ),
        ("∃ n : Nat, n + 1 = 3", {"Nat": ["exact 2"], "2 + 1 = 3": ["rfl"], "*": ["apply Exists.intro"]}),
        ("1 = 1 ∧ 2 < 3", {"1 = 1": ["all_goals rfl"], "2 < 3": ["decide"], "*": ["constructor"]}),
        ("1 < 3", {"1 < 3": [TacticHave("1 < 2", "h"), "omega"], "1 < 2": ["decide"]}),
    ],
)
def test_the_script_compiles_for_any_goal_order(server, goal, table):
    class LastGoalFirstProver(TableProver):
        max_steps = 1000

        def guidance(self, state):
            return list(range(len(state.goals)))

        def next_tactic(self, state, goal_id):
            return "omega" if state.goals[goal_id].variables else super().next_tactic(state, goal_id)

    result, lines = LastGoalFirstProver(table).search(server, goal=goal)
    assert result.success and is_proof(goal, lines), lines


def test_step_and_trial_limits(server):
    prover = TableProver({"*": ["rfl"] * 50})
    assert prover.search(server, goal="1 = 2")[0].steps == 6
    assert TableProver({"*": ["have := trivial"]}).search(server, goal="1 = 2")[0].steps == 100


def test_default_guidance_prefers_small_contexts(server):
    state = server.goal_tactic(server.goal_start("1 < 3"), TacticHave("1 < 2"))
    assert create_swap_prover().guidance(state) == [1, 0.5]


@pytest.mark.parametrize("tactic", ["exact Nat.add_comm", "intro a b; rw [Nat.add_comm]", "intros; ac_rfl"])
def test_a_theorem_is_not_its_own_proof(server, tactic):
    assert not TableProver({"*": [tactic]}).search(server, theorem=Theorem("Nat.add_comm"))[0].success


def test_a_theorem_with_universes(server):
    prover = TableProver(
        {"*": ["intro α l; induction l with | nil => rfl | cons a l ih => exact congrArg (a :: ·) ih"]}
    )
    assert prover.search(server, theorem=Theorem("List.append_nil"))[0].success


def test_invalid_arguments_raise(server):
    for arguments in ({}, {"goal": "True", "theorem": Theorem("trivial")}):
        with pytest.raises(ValueError, match="exactly one"):
            create_swap_prover().search(server, **arguments)
    with Server(options={"automaticMode": False}) as manual, pytest.raises(ValueError, match="automatic"):
        create_swap_prover().search(manual, goal="True")
    with pytest.raises(TypeError):
        BaseProver()


def test_the_shortest_path(caplog):
    graph = nx.DiGraph()
    for source, target, tactic in [(0, 1, "a"), (1, 2, "b"), (2, 3, "c"), (1, 3, "d")]:
        graph.add_edge(source, target, tactic=tactic, goal_id=0)
    graph.add_node(4)
    assert create_swap_prover()._find_shortest_path_to_solved(graph, 3) == [(1, "a", 0), (3, "d", 0)]
    with caplog.at_level(logging.WARNING):
        assert create_swap_prover()._find_shortest_path_to_solved(graph, 4) is None
    assert "node 4" in caplog.text


def test_the_default_prover_in_the_library(server):
    goal = "∀ (l : List Nat) (a : Nat), l.foldl (fun n _ => n + 2) a = a + 2 * l.length"
    prover = BestFirstProver(timeout=60)
    result, lines = prover.search(server, goal=goal)
    assert result.success and is_proof(goal, lines)
    assert nx.is_weakly_connected(prover.search_graph)
    assert BestFirstProver(timeout=0.01).search(server, goal="1 = 2")[1] is None


@pytest.mark.parametrize(("tactic", "is_success"), [("simp", False), ("exact alias n", False), ("rfl", True)])
def test_a_circular_proof_is_no_success_on_a_server_without_goal_forbid(tactic, is_success):
    class UpstreamServer(Server):
        def run(self, cmd, payload):
            return (
                {"error": "command", "desc": "Unknown command"} if cmd == "goal.forbid" else super().run(cmd, payload)
            )

    class OneTacticProver(BaseProver):
        def next_tactic(self, state, goal_id):
            return f"intro n; {tactic}"

        def generate_whole_proof(self, theorem):
            return ""

    with UpstreamServer() as server:
        server.load_definitions(
            "def f (n : Nat) := n\n@[simp] theorem given (n : Nat) : f n = n := by unfold f; omega\n"
            "theorem alias (n : Nat) : f n = n := given n"
        )
        assert OneTacticProver().search(server, theorem=Theorem("given"))[0].success == is_success


class Plan:
    __slots__ = ("tactics",)

    def __init__(self):
        self.tactics = []


class AssigningProver(BaseProver):
    """Stores a plan of two tactics for each search, and suspends the search after every step."""

    def __init__(self, suspend):
        self.suspend, self.lock = suspend, threading.Lock()
        self.tactics, self.nested, self.plan = [], {"tactics": []}, Plan()
        self.bound_get_tactics = self.get_tactics

    def get_tactics(self):
        return self.tactics

    def reset(self):
        self.tactics = []

    def generate_whole_proof(self, theorem):
        self.get_tactics().extend([f"refine ⟨{theorem.full_name[-1]}, ?_⟩", "rfl"])
        return ""

    def next_tactic(self, state, goal_id):
        self.suspend()
        return tactics.pop(0) if (tactics := self.bound_get_tactics()) else None


class ClearingProver(AssigningProver):
    def reset(self):
        self.get_tactics().clear()


class NestedStateProver(ClearingProver):
    def get_tactics(self):
        return self.nested["tactics"]


class ObjectStateProver(ClearingProver):
    def get_tactics(self):
        return self.plan.tactics


TWO_HOLES = "theorem root2 : ∃ n, n * n = 4 := sorry\ntheorem root3 : ∃ n, n * n = 9 := sorry\n"


@pytest.mark.parametrize("prover_class", [AssigningProver, ClearingProver, NestedStateProver, ObjectStateProver])
def test_interleaved_holes_do_not_share_search_state(prover_class):
    cancellation = CancellationToken()
    prover = prover_class(lambda: cancellation.set())
    with open_solver(TWO_HOLES) as file:
        load_file(file)
        while pending := [job for job in file.jobs if job.stage != "done"]:
            for job in pending:
                cancellation = CancellationToken()
                with contextlib.suppress(Interrupted):
                    file.run_job(job, prover, cancellation)
        assert [job.scripts for job in file.jobs] == [[(f"refine ⟨{root}, ?_⟩", "rfl")] for root in (2, 3)]


def test_holes_share_a_lazily_loaded_resource_and_do_not_release_it():
    models, finalized = [], []

    class LazyLoadingProver(ClearingProver):
        model = None

        def __del__(self):
            finalized.append(True)

        def generate_whole_proof(self, theorem):
            self.model = self.model or threading.Lock()
            models.append(self.model)
            return super().generate_whole_proof(theorem)

    prover = LazyLoadingProver(lambda: None)
    assert_provable(TWO_HOLES, prover)
    gc.collect()
    assert len(models) == 2 and models[0] is models[1] and not finalized
