"""The session, as a front end uses it."""

from contextlib import closing

import pytest

from prover.session import DocumentOptions, HoleChanged, Session, SolverOptions
from prover.text import apply_edits
from tests.lsp.waiting import wait_until
from tests.proving import SEARCH_TIMEOUT, run_lean

EASY = "theorem easy{} (a b : Nat) : a + b = b + a := by sorry\n"
HARD = "opaque secret : Nat\ntheorem hard : secret = 1 := by sorry\n"


@pytest.fixture
def session():
    with closing(Session()) as opened:
        yield opened


@pytest.fixture
def open_document(session, tmp_path):
    def open_text(text, **options):
        return session.open_document(
            tmp_path / "A.lean", text, DocumentOptions(SolverOptions(SEARCH_TIMEOUT, 2)), **options
        )

    return open_text


def test_a_status_is_a_snapshot_and_an_id_survives_an_edit(session, open_document):
    document = open_document(EASY.format(1))
    session.wait_until_idle(document)
    (before,) = session.get_holes(document)
    session.update_text(document, "\n" + EASY.format(1))
    text, suggestion = session.get_edit(document, before.id, lambda hole: hole.suggestions[0], SEARCH_TIMEOUT)
    assert before.state == "proved" and suggestion.edit.start == before.suggestions[0].edit.start + 1
    assert run_lean(apply_edits(text, [suggestion.edit])) == ""
    session.update_text(document, "")
    with pytest.raises(HoleChanged):
        session.get_hole(document, before.id)


def test_only_a_requested_hole_is_searched_when_search_is_not_automatic(session, open_document):
    document = open_document(EASY.format(1) + EASY.format(2), is_automatic=False)
    assert len(session.get_status(document).unread_spans) == 2
    session.wait_until_loaded(document)
    session.start_search(document, session.get_holes(document)[1].id)
    session.wait_until_idle(document)
    assert [hole.state for hole in session.get_holes(document)] == ["idle", "proved"]


def test_a_stop_applies_to_holes_that_are_not_yet_known_and_survives_an_edit_above(session, open_document):
    document = open_document(HARD)
    session.stop_search(document)
    session.wait_until_idle(document)
    session.update_text(document, "def above := 1\n" + HARD)
    session.wait_until_idle(document)
    (hole,) = session.get_holes(document)
    assert (hole.state, hole.is_stopped, hole.tactic_count) == ("idle", True, 0)
    session.start_search(document)
    wait_until(lambda: session.get_hole(document, hole.id).tactic_count)


def test_edits_that_are_taken_in_parts_equal_those_taken_at_once(session, open_document):
    document = open_document("".join(map(EASY.format, range(3))) + "example : 1 = 1 ∧ 2 = 2 := ⟨sorry, sorry⟩\n")
    session.wait_until_idle(document)
    _, expected = session.get_edits(document)
    hole_ids = [hole.id for hole in session.get_holes(document)]
    _, first = session.get_edits(document, hole_ids=hole_ids[1:3])
    _, both = session.get_edits(document, hole_ids=[hole_ids[0], *hole_ids[3:]], accepted=first)
    assert (len(first), len(expected)) == (2, 5) and both == expected


def test_the_scheduler_does_not_visit_the_holes_that_need_no_work(session, open_document, monkeypatch):
    document = open_document("".join(f"example : {n} < 999 := sorry\n" for n in range(200)), is_automatic=False)
    session.wait_until_loaded(document)
    hole_ids = [hole.id for hole in session.get_holes(document)]
    session.search_holes(document, hole_ids[100:103], SEARCH_TIMEOUT)
    session.wait_until_idle(document)
    assert session.count_states(document) == {"idle": 197, "proved": 3}
    visited_jobs, is_pending = set(), document.is_pending
    monkeypatch.setattr(document, "is_pending", lambda job: visited_jobs.add(job) or is_pending(job))
    session.focus_document(document, session.get_hole(document, hole_ids[0]).span[0])
    assert len(visited_jobs) <= 4


def test_a_repair_takes_the_process_of_an_idle_document_when_memory_allows_only_one(session, open_document, tmp_path):
    document = open_document(EASY.format(1))
    session.wait_until_idle(document)
    options = DocumentOptions(SolverOptions(SEARCH_TIMEOUT, 2, memory=1.9 * document.solver.get_memory_bytes()))
    session.repair_file(tmp_path / "B.lean", "example : 1 = 1 := rfl\n", options, lambda _: None)
    assert not document.solver.is_alive and session.get_holes(document)[0].state == "proved"
