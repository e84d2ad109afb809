"""What lets the server build with other versions of Lean, and the refusal of old ones."""

import pytest

from prover import ProverError
from prover.lean.build import SOURCES, get_server_executable
from prover.lean.toolchain import Toolchain
from tests.lsp.toolchains import write_script
from tests.proving import run_lean


def test_every_alternative_elaborates_and_one_that_does_not_is_skipped():
    text = (SOURCES / "LspProver" / "Compatibility.lean").read_text()
    probe = "def probe : Nat := first_elaborating% | goneFromLean | 2 | 3\n#guard probe == 2\nend LspProver"
    (message,) = run_lean(text.replace("end LspProver", probe)).splitlines()
    assert "does not elaborate" in message and "goneFromLean" in message


@pytest.mark.parametrize("header", [b"olean\x02\x014.9.1", b"olean\x01" + b"0123abcd" * 5])
def test_an_old_toolchain_is_refused_before_any_build(tmp_path, header):
    toolchain = Toolchain(tmp_path)
    toolchain.prelude.parent.mkdir(parents=True)
    toolchain.prelude.write_bytes(header)
    write_script(tmp_path / "bin" / "lean", "echo 4.9.1")
    with pytest.raises(ProverError, match=r"is Lean 4\.9, and lsp-prover needs 4\.27 or newer"):
        get_server_executable(toolchain)
