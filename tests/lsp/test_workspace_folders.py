"""Several workspace folders, and the files that are not the user's."""

import os
import shlex

import psutil
import pytest

from prover.cache import get_cache_directory
from prover.lean.build import get_server_executable
from prover.lean.toolchain import find_toolchain
from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, ROOTS, assert_accepted, make_project
from tests.lsp.toolchains import add_toolchain, create_elan_environment
from tests.lsp.waiting import wait_until


def test_each_workspace_folder_has_its_own_toolchain_and_imports(start_server, release_file, tmp_path):
    first_project, second_project = (make_project(tmp_path / f"project {n}", f"def number := {n}\n") for n in (1, 2))
    # The second toolchain's `lake build` links to the first's server, which takes minutes to compile.
    toolchain = find_toolchain(first_project)
    server = shlex.quote(str(get_server_executable(toolchain)))
    lake = f"""[ "$1" = build ] || exec {shlex.quote(str(toolchain.prefix / "bin" / "lake"))} "$@"
        until [ -e "$RELEASE_FILE" ]; do sleep 0.1; done
        mkdir -p .lake/build/bin; ln -f {server} .lake/build/bin || cp {server} .lake/build/bin"""
    add_toolchain(second_project, tmp_path / "second", lake)
    # The default prover would wait for the premise index, which the separate cache lacks.
    environment = create_elan_environment(tmp_path)
    client = start_server(
        prover_class="TwoMethods", directories=[first_project, second_project], environment=environment
    )
    second = client.open_file("import Base\nexample : number = 2 := sorry\n", second_project / "Test.lean")
    first = client.open_file("import Base\nexample : number = 1 := sorry\n", first_project / "Test.lean")
    second.wait_for_hover("Building the Lean server")
    wait_until(lambda: "Building the Lean server" in str(client.get_received("$/progress")))
    release_file.touch()
    actions = first.wait_for_action(), second.wait_for_action()
    servers = [lean.exe() for lean in client.get_lean_processes()]
    assert len(set(servers)) == 2
    for file, action, project in zip((first, second), actions, (first_project, second_project), strict=True):
        file.execute_action(action)
        assert_accepted(file.text, project)


@pytest.mark.parametrize("prover", ["mine.py:TwoMethods", "mine:TwoMethods"])
def test_the_workspace_cannot_shadow_the_users_prover(start_server, tmp_path, monkeypatch, prover):
    (home := tmp_path / "home").mkdir()
    (workspace := tmp_path / "workspace").mkdir()
    (home / "mine.py").write_text(PROVERS.read_text(encoding="utf-8"), encoding="utf-8")
    (workspace / "mine.py").write_text(f"open({str(tmp_path / 'executed')!r}, 'w')")
    monkeypatch.chdir(workspace)
    environment = {"HOME": str(home), "LSP_PROVER_CACHE": str(get_cache_directory())}
    environment["PYTHONPATH"] = os.pathsep.join([str(home), str(PROVERS.parents[2])])
    client = start_server(prover=prover, directories=[workspace], environment=environment, is_forked=False)
    assert "1234" in client.open_file(ROOTS).wait_for_action()["title"]
    # A model's name is resolved against the working directory too.
    assert psutil.Process(client.process.pid).cwd() == str(home) and not (tmp_path / "executed").exists()


def test_dependencies_and_the_toolchain_are_not_searched(start_server, tmp_path):
    client = start_server()
    external_files = [
        client.open_file(EASY, ".lake/packages/other/Other.lean"),
        client.open_file(EASY, find_toolchain(tmp_path).prefix / "src/lean/Init/Core.lean"),
        client.open_file(EASY, uri="git:/Test.lean?HEAD"),
    ]
    client.open_file(EASY, "src/lean/mine/Test.lean").wait_for_action()
    assert [(file.get_hover(), file.get_lenses()) for file in external_files] == [("", [])] * 3
