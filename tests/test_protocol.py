"""Pantograph's commands, through our `Server`."""

import asyncio
import gc

import pytest

from prover import (
    ExprError,
    ParseError,
    Server,
    ServerError,
    Site,
    Subsumption,
    TacticDraft,
    TacticExpr,
    TacticFailure,
    TacticHave,
    TacticLet,
    TacticMode,
)


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


def get_targets(state):
    return [goal.target for goal in state.goals]


def test_a_proof_step_by_step(server):
    state = server.goal_tactic(server.goal_start("∀ p q : Prop, p → q → p ∧ q"), "intro p q hp hq")
    assert str(state) == "p : Prop\nq : Prop\nhp : p\nhq : q\n⊢ p ∧ q"
    state = server.goal_tactic(state, "constructor")
    assert [goal.name for goal in state.goals] == ["left", "right"]
    state = server.goal_tactic(state, "exact hq", Site(1))
    assert get_targets(state) == ["p"]
    state = server.goal_tactic(state, TacticExpr("hp"))
    assert state.is_solved
    assert server.goal_root(state) == "fun p q hp hq => ⟨hp, hq⟩"


def test_goals_can_be_left_and_resumed(server):
    both = server.goal_tactic(server.goal_start("1 = 1 ∧ 2 = 2"), "constructor")
    one = server.goal_tactic(both, "rfl", Site(0, auto_resume=False))
    assert one.is_solved
    assert get_targets(server.goal_continue(one, both)) == ["2 = 2"]


def test_have_let_and_draft(server):
    start = server.goal_start("1 < 3")
    assert get_targets(server.goal_tactic(start, TacticHave("1 < 2", "h"))) == ["1 < 2", "1 < 3"]
    assert server.goal_tactic(start, TacticLet("Nat", "n")).goals[1].variables[0].v
    assert get_targets(server.goal_tactic(start, TacticDraft("Nat.lt_trans (m := 2) sorry sorry"))) == [
        "1 < 2",
        "2 < 3",
    ]


@pytest.mark.parametrize("tactic", ["rfl", "((", "sorry", "exact (by admit : 1 = 2)", "have h : False := sorry"])
def test_a_tactic_fails(server, tactic):
    with pytest.raises(TacticFailure):
        server.goal_tactic(server.goal_start("1 = 2"), tactic)


def test_errors_name_their_cause(server):
    with pytest.raises(ServerError, match="nothing"):
        server.goal_start("nothing = 1")
    with pytest.raises(ServerError, match="nothing"):
        server.env_inspect("nothing")
    with pytest.raises(ServerError, match="Nowhere"):
        Server(imports=["Nowhere"])


def test_types_and_declarations(server):
    assert server.expr_type("fun n : Nat => n = n") == "Nat → Prop"
    found = server.env_inspect("Nat.add_comm", print_value=True, print_dependency=True)
    assert found["type"]["pp"] == "∀ (n m : Nat), n + m = m + n"
    assert found["value"] and "Nat" in found["typeDependency"]


def test_source_text(tmp_path):
    with Server(imports=[]) as server:
        server.load_header("import Init")
        server.load_definitions("def three := 3")
        good, bad = server.check_compile("theorem t : three = 3 := rfl\nexample : three = 4 := rfl", new_constants=True)
        assert good.new_constants == ["t"] and not good.messages
        assert bad.messages[0].pos.line == 2
        (target,) = server.load_sorry("theorem u (n : Nat) : n < n + three := by sorry")
        assert get_targets(target.goal_state) == ["n < n + three"]
        (tmp_path / "A.lean").write_text("example : True ∧ True := by\n  constructor\n  trivial\n  trivial\n")
        (unit,) = server.tactic_invocations(tmp_path / "A.lean")
        assert (unit.invocations[0].tactic, unit.invocations[0].before) == ("constructor", "⊢ True ∧ True")


def test_states_that_python_drops_are_freed(server):
    number = server.goal_start("True").state_id
    gc.collect()
    server.gc()
    assert "error" in server.run("goal.print", {"stateId": number, "goals": True})


def test_timeouts():
    with Server() as server:
        state = server.goal_start("True")
        server.run("options.set", {"timeout": 100})
        with pytest.raises(TacticFailure, match="time"):
            server.goal_tactic(state, "repeat sleep 20")
        server.run("options.set", {"timeout": 0})
        server.timeout = 0.2
        with pytest.raises(ServerError):
            server.goal_tactic(state, "sleep 1000000")
        server.timeout = 60
        server.restart()
        assert server.expr_type("1") == "Nat"


def test_each_command_of_a_long_text_has_just_its_own_new_constants():
    names = [f"t{number}" for number in range(1500)]
    with Server() as server:
        units = server.check_compile("\n".join(f"axiom {name} : True" for name in names), new_constants=True)
    assert [unit.new_constants for unit in units] == [[name] for name in names]


def run_tactics(server, state, *tactics):
    state = server.goal_start(state) if isinstance(state, str) else state
    for tactic in tactics:
        state = server.goal_tactic(state, tactic)
    return state


def test_conv_mode(server):
    start = run_tactics(server, "∀ a b c : Nat, a + b = c → b + a = c", "intro a b c h")
    inside = run_tactics(server, start, TacticMode.CONV, "congr")
    assert [(goal.target, goal.mode) for goal in inside.goals] == [("b + a", TacticMode.CONV), ("c", TacticMode.CONV)]
    assert str(inside.goals[1]).endswith("| c")
    with pytest.raises(TacticFailure):
        server.goal_tactic(inside, "omega")
    with pytest.raises(TacticFailure, match="Cannot enter"):
        server.goal_tactic(inside, TacticMode.CALC)
    # The block ends on request, or with its last goal.
    for ending in ([TacticMode.TACTIC], ["rfl", "rfl"]):
        after = run_tactics(server, inside, "rw [Nat.add_comm]", *ending)
        assert [(goal.target, goal.mode) for goal in after.goals] == [("a + b = c", TacticMode.TACTIC)]
        assert "Nat.add_comm" in server.goal_root(run_tactics(server, after, "exact h"))


def test_conv_mode_under_a_binder(server):
    steps = [TacticMode.CONV, "lhs\next n", "rw [Nat.zero_add]", TacticMode.TACTIC]
    state = run_tactics(server, "(fun n : Nat => 0 + n) = id", *steps)
    assert get_targets(state) == ["(fun n => n) = id"]
    assert "funext" in server.goal_root(run_tactics(server, state, "rfl"))


def test_calc_mode(server):
    state = run_tactics(server, "∀ a : Int, a < 1 → a < 3", "intro a h", TacticMode.CALC, "_ < 1")
    assert [(goal.target, goal.mode) for goal in state.goals] == [
        ("a < 1", TacticMode.TACTIC),
        ("1 < 3", TacticMode.CALC),
    ]
    with pytest.raises(ExprError, match="open goal"):
        server.goal_root(state)
    state = run_tactics(server, state, "exact h")
    with pytest.raises(TacticFailure):
        server.goal_tactic(state, "(2 : Int) < 3")
    assert server.goal_root(run_tactics(server, state, "_ ≤ 2", "decide", "_ < 3", "decide"))
    assert server.goal_root(run_tactics(server, state, TacticMode.TACTIC, "decide"))


def test_subsumption(server):
    source = run_tactics(server, "∀ a b : Nat, True → a < b → a ≤ b", "intro a b _ h")
    solved = run_tactics(server, source, "omega")
    target = run_tactics(server, "∀ y x : Nat, y < x → x < y → x ≤ y ∧ x + 1 ≤ y", "intro y x h₁ h₂", "constructor")
    result, rest, subsumptor = server.goal_subsume(target, target.goals[0], source.goals, solved)
    assert (result, subsumptor, get_targets(rest)) == (Subsumption.SUBSUMED, source.goals[0], ["x + 1 ≤ y"])
    assert "_proof" not in server.goal_root(run_tactics(server, rest, "exact h₂"))
    assert server.goal_subsume(target, target.goals[1], source.goals, solved) == (Subsumption.NONE, None, None)
    # An open goal of another state has no proof to offer.
    assert server.goal_subsume(target, target.goals[0], source.goals, source)[0] == Subsumption.NONE
    with pytest.raises(ServerError, match="not in its state"):
        server.goal_subsume(server.goal_start("True"), target.goals[0], [])


def test_a_cycle_is_a_return_to_the_same_hypotheses(server):
    start = run_tactics(server, "∀ a b : Nat, a = b", "intro a b")
    cycle = run_tactics(server, start, "apply Eq.symm", "apply Eq.symm")
    assert server.goal_subsume(cycle, cycle.goals[0], start.goals) == (Subsumption.CYCLE, None, start.goals[0])
    split = run_tactics(server, start, "by_cases h : a < b")
    assert server.goal_subsume(split, split.goals[0], start.goals)[0] == Subsumption.NONE
    twins = run_tactics(server, "1 < 2 ∧ 1 < 2", "constructor")
    _, rest, _ = server.goal_subsume(twins, twins.goals[0], twins.goals[1:])
    assert server.goal_root(run_tactics(server, rest, "decide"))


def test_the_environment_and_a_goal_move_to_another_process(tmp_path):
    with Server() as first, Server() as second:
        first.load_definitions('@[simp] def double (n : Nat) := 2 * n\nnotation "⟪" n "⟫" => double n\nopen Nat')
        first.env_add("same", ["u"], "∀ {α : Sort u}, α → α", "fun x => x", is_theorem=False)
        for name, value in (("same", "trivial"), ("other", "1"), ("other", "_"), ("", "trivial")):
            with pytest.raises(ServerError):
                first.env_add(name, [], "True", value)
        state = run_tactics(first, "∀ n, n < n + 1 ∧ ⟪n⟫ = same (2 * n)", "intro n", "constructor", "omega")
        state = run_tactics(first, state, TacticMode.CONV, "lhs")
        first.goal_save(state, tmp_path / "goal é")
        first.env_save(tmp_path / "environment")
        with pytest.raises(ServerError, match="has the format"):
            second.goal_load(tmp_path / "environment")
        second.load_definitions("def double (n : Nat) := n")
        with pytest.raises(ServerError, match="`double` has changed"):
            second.goal_load(tmp_path / "goal é")
        second.env_load(tmp_path / "environment")
        assert {"ddouble", "dsame"} <= set(second.env_catalog("Init", invert_filter=True))
        loaded = second.goal_load(tmp_path / "goal é")
        (tmp_path / "goal é").write_bytes(b"")
        assert loaded.goals == state.goals
        assert second.goal_root(run_tactics(second, loaded, "simp", TacticMode.TACTIC, "simp [same]"))
        assert second.expr_type("succ ⟪1⟫") == "Nat"


@pytest.mark.parametrize("kind", ["goal", "env"])
def test_a_foreign_or_damaged_file_is_refused(server, tmp_path, kind):
    path, load = tmp_path / "saved", getattr(server, f"{kind}_load")
    server.goal_save(server.goal_start("True"), path) if kind == "goal" else server.env_save(path)
    saved = path.read_bytes()
    header, payload = saved.split(b"\n", 1)
    for content, reason in [
        (b"", "not saved by lsp-prover"),
        (payload, "not saved by lsp-prover"),
        (b"\xff" * 300, "not saved by lsp-prover"),
        (saved[:-1], "damaged"),
        (saved[:-9] + bytes([saved[-9] ^ 1]) + saved[-8:], "damaged"),
        (saved.replace(header.split()[2], b"4.0.0", 1), r"saved with Lean 4\.0\.0"),
        (saved.replace(b"-1 ", b"-2 ", 1), "has the format"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ServerError, match=reason):
            load(path)
    for other, reason in ((tmp_path, "not a regular file"), (tmp_path / "absent", "absent")):
        with pytest.raises(ServerError, match=reason):
            load(other)
    assert server.expr_type("1") == "Nat"


def test_catalog_parse_and_module(server):
    assert "tNat.add_comm" in server.env_catalog("Init.Data.Nat.Basic")
    assert "Nat.add_comm" in server.env_module_read("Init.Data.Nat.Basic")["constNames"]
    assert server.env_parse("exact ⟨α, β⟩; rfl") == ("exact ⟨α, β⟩", "; rfl")
    assert server.env_parse("1 + 2", "term") == ("1 + 2", "")
    for text, category in (("⟩", "tactic"), ("1", "absent")):
        with pytest.raises(ParseError):
            server.env_parse(text, category)
    with pytest.raises(ServerError, match="Absent"):
        server.env_module_read("Absent")


SPECIFICATION = """
def bound : Nat → Nat | 0 => 1 | _ => 2
def f (n : Nat) : Nat := sorry
theorem f_le (n : Nat) : f n ≤ bound n := sorry
"""
SOLUTION = SPECIFICATION.replace(":= sorry", ":= 0", 1).replace("sorry", "by simp [f]")


@pytest.mark.parametrize(
    ("solution", "feedback"),
    [
        (SOLUTION, None),
        (SPECIFICATION, "sorry"),
        (SOLUTION.replace("=> 2", "=> 3"), "value of `bound`"),
        (SOLUTION.replace("| 0 =>", "| 1 =>"), "`bound"),
        (SOLUTION.replace("≤ bound n", "≤ 5"), "type or the kind of `f_le`"),
        (SOLUTION.replace("f_le", "other"), "`f_le` is missing"),
        (SOLUTION + "axiom cheat : False", "new axiom"),
        (SOLUTION.replace("def f", "noncomputable def f"), "noncomputable"),
        (SOLUTION.replace("simp [f]", "absent"), "error"),
    ],
)
def test_a_solution_is_tracked_against_its_specification(server, solution, feedback):
    result = server.check_track(SPECIFICATION, solution)
    assert result.succeeded == (feedback is None)
    assert (feedback or "") in "\n".join(result.feedback)


def test_refactoring_merges_a_definition_with_its_theorems(server):
    text = server.refactor_search_target(SPECIFICATION + "theorem f_zero : f 0 = 0 := by sorry")
    assert " ".join(text.split()) == (
        "def bound : Nat → Nat | 0 => 1 | _ => 2 "
        "def f_composite : { f : Nat → Nat // (∀ (n : Nat), f n ≤ bound n) ∧ f 0 = 0 } := sorry"
    )
    with pytest.raises(ServerError, match="Cannot merge `f`"):
        server.refactor_search_target(SPECIFICATION + "def g := f 1")


def test_async_methods_run_concurrently_and_cancel_their_request():
    async def use_server():
        with await Server.create(imports=["Init/Prelude", "Init"], buffer_limit=1) as server:
            state = await server.goal_start_async("True")
            endless = asyncio.create_task(server.goal_tactic_async(state, "repeat sleep 10"))
            await asyncio.gather(*(server.load_definitions_async(f"def d{index} := {index}") for index in range(4)))
            assert await server.expr_type_async("d0 + d1 + d2 + d3") == "Nat"
            endless.cancel()
            # This returns only after the thread of `endless` has.
            await asyncio.get_running_loop().shutdown_default_executor()
            assert server.goal_tactic(state, "trivial").is_solved

    asyncio.run(use_server())
