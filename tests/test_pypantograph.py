"""PyPantograph's own client on our server. It needs the extra `pantograph`, or a checkout on PYTHONPATH."""

import pytest
from test_base_prover import SWAP, create_swap_prover

from prover import BestFirstProver, Theorem
from prover.lean.build import get_server_executable
from prover.lean.toolchain import find_toolchain

upstream = pytest.importorskip("pantograph.server")


@pytest.fixture
def client(monkeypatch, tmp_path):
    monkeypatch.setattr(upstream, "_get_proc_path", lambda: get_server_executable(find_toolchain(tmp_path)))
    with upstream.Server() as server:
        yield server


def test_search(client):
    assert create_swap_prover().search(client, goal=SWAP)[1] == ["intro p q h", "constructor", "exact h.2", "exact h.1"]
    assert BestFirstProver().search(client, goal=SWAP)[0].success
    client.load_definitions("theorem given (a b : Nat) : a + b = b + a := sorry")
    assert BestFirstProver().search(client, theorem=Theorem("given"))[0].success


def test_each_command(client, tmp_path):
    client.run("options.set", {"printDependentMVars": True})
    both = client.goal_tactic(client.goal_start("∃ n : Nat, n = 1"), "apply Exists.intro")
    assert both.goals[0].sibling_dep == {1}
    one = client.goal_tactic(both, upstream.TacticExpr("1"), upstream.Site(1, False))
    done = client.goal_tactic(client.goal_continue(one, both), "rfl")
    assert "Exists.intro 1" in client.goal_root(done)
    assert client.expr_type("1 = 1") == "Prop"
    assert client.env_inspect("Nat.succ")["type"]["pp"] == "Nat → Nat"
    assert client.check_compile("example : False := trivial")[0].messages
    assert client.load_sorry("theorem t : 1 < 2 := sorry")[0].goal_state.goals[0].target == "1 < 2"
    (tmp_path / "A.lean").write_text("example : True := by trivial")
    assert client.tactic_invocations(tmp_path / "A.lean")[0].invocations[0].tactic == "trivial"
    state_id = one.state_id
    del one
    client.gc()
    assert "error" in client.run("goal.print", {"stateId": state_id})


def test_the_id_of_a_saved_state_is_no_request_id(client, tmp_path):
    state = client.goal_tactic(client.goal_start("1 < 2"), upstream.TacticMode.CALC)
    client.goal_save(state, str(tmp_path / "goal"))
    assert client.goal_load(str(tmp_path / "goal")).goals == state.goals
