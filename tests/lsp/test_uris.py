"""Different URIs of the same file."""

import pytest

from lsp_prover.lsp.uris import get_file_key, get_path
from tests.lsp.lean import EASY, assert_accepted


@pytest.mark.parametrize(
    "one, other",
    [
        ("file:///c:/work/A.lean", "file:///C%3A/work/A.lean"),
        ("file:///my%20work/%C3%A9+.lean", "file:///my work/%c3%a9%2B.lean"),
        ("file:///work/A.lean", "file://localhost/work/A.lean"),
        ("file:///work/A.lean", "file:/work/A.lean"),
    ],
)
def test_spellings_of_one_file(one, other):
    assert get_file_key(one) == get_file_key(other) != get_file_key(one.replace(".lean", "2.lean"))


@pytest.mark.parametrize("uri", ["git:/work/A.lean?old", "file://[/A.lean", "file:///A%00.lean"])
def test_what_names_no_file(uri):
    assert get_path(uri) is None and get_file_key(uri) == uri


def test_an_edit_has_the_spelling_that_the_file_was_opened_with(start_server):
    client = start_server()
    file = client.open_file(EASY, "A+B.lean")
    file.wait_for_action()
    target = {"uri": file.uri.replace("%2B", "+"), "position": file.get_hole_range()["start"]}
    assert target["uri"] != file.uri
    client.send_request("workspace/executeCommand", command="lspProver.apply", arguments=[target])
    assert_accepted(file.text)
