"""Building the Lean server: incompatible toolchains, interrupted builds and cache errors."""

import filecmp
import os
import re
import shutil
import subprocess
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from prover import ProverError
from prover.lean.build import SOURCES, get_disabled_features, get_server_executable
from prover.lean.server_process import ServerProcess
from prover.lean.toolchain import find_toolchain
from tests.lsp.waiting import wait_until
from tests.proving import assert_provable


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(SOURCES, tmp_path / "sources")


def test_a_core_that_does_not_compile_is_one_message(sources):
    (sources / "LspProver" / "Core.lean").write_text("def run := goneFromLean")
    with pytest.raises(ProverError, match=r"(?s)does not build.*Use Lean 4\.33.*goneFromLean"):
        get_server_executable(find_toolchain(sources), sources=sources)


def test_features_that_do_not_compile_are_left_out_and_two_builders_build_once(sources):
    """The modules are stubs, since the real ones take minutes to compile."""
    shutil.rmtree(modules := sources / "LspProver")
    (modules / "Feature").mkdir(parents=True)
    (modules / "Core.lean").write_text("def LspProver.run (commands : List String) : IO Unit := IO.print commands")
    for name, commands in [("Broken", "goneFromLean"), ("Working", '["working"]')]:
        (modules / "Feature" / f"{name}.lean").write_text(f"def LspProver.Feature.{name}.commands := {commands}")
    toolchain, reports = find_toolchain(sources), []
    with ThreadPoolExecutor() as pool:
        (built,) = set(pool.map(lambda _: get_server_executable(toolchain, reports.append, sources), range(2)))
    assert sum("linking" in report for report in reports) == 1
    assert get_disabled_features(built) == ["Feature.Broken"]
    assert subprocess.run([built], env=toolchain.create_environment(), capture_output=True).stdout == b"[working]"


def test_the_core_proves_a_hole_without_any_feature(monkeypatch):
    texts = {file: file.read_text() for file in SOURCES.glob("LspProver/**/*.lean")}
    features = [texts.pop(file) for file in SOURCES.glob("LspProver/Feature/*.lean")]
    assert not any("import LspProver.Feature" in text for text in texts.values())
    disabled = {name for text in features for name in re.findall(r'\("([\w.]+)",', text.partition("def commands")[2])}
    assert {"goal.facts", "env.lemmas"} <= disabled
    send = ServerProcess._send

    def send_to_core(process, command, payload):
        send(process, f"disabled.{command}" if command in disabled else command, payload)

    monkeypatch.setattr(ServerProcess, "_send", send_to_core)
    assert_provable("example (a b : Nat) : a + b = b + a := sorry", shares_process=False)


def test_each_optimized_module_exists():
    """Lake would compile a renamed module without optimization, and report nothing."""
    *_, optimized = tomllib.loads((SOURCES / "lakefile.toml").read_text())["lean_lib"]
    for glob in optimized["globs"]:
        assert any(SOURCES.glob(glob.replace(".", "/").replace("+", "*") + ".lean")), glob


def test_a_build_that_is_killed_is_not_mistaken_for_one_that_does_not_compile(sources):
    with ThreadPoolExecutor() as pool:
        building = pool.submit(get_server_executable, find_toolchain(sources))
        wait_until(lambda: [child for child in psutil.Process().children() if child.name() == "lake"])[0].kill()
        with pytest.raises(ProverError, match="signal 9"):
            building.result()


def test_a_server_that_is_truncated_is_built_again(tmp_path, monkeypatch):
    toolchain = find_toolchain(tmp_path)
    whole = toolchain.prefix / "bin" / "lean"
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path))
    monkeypatch.setattr("prover.lean.build._build_server", lambda _, directory, __: Path(shutil.copy(whole, directory)))
    get_server_executable(toolchain).write_bytes(b"cut")
    assert filecmp.cmp(get_server_executable(toolchain), whole)


def test_a_failed_build_is_not_repeated_for_each_file(sources):
    (sources / "LspProver" / "Core.lean").write_text("def run := goneFromLean")
    reports = []
    for _ in range(2):
        with pytest.raises(ProverError, match="goneFromLean"):
            get_server_executable(find_toolchain(sources), reports.append, sources)
    assert sum("core" in report for report in reports) == 1


def test_a_build_deletes_the_servers_that_are_long_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path))
    monkeypatch.setattr("prover.lean.build._build_server", lambda _, directory, __: directory / "lakefile.toml")
    for day_count in range(2, 7):
        (server := tmp_path / "servers" / f"unused-{day_count}").mkdir(parents=True)
        os.utime(server, (time.time() - day_count * 86_400,) * 2)
    built = get_server_executable(find_toolchain(tmp_path)).parent
    assert {server.name for server in built.parent.iterdir()} == {built.name, "unused-2", "unused-3"}


def test_a_cache_that_cannot_be_written_is_one_message(sources, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(ProverError, match="LSP_PROVER_CACHE"):
        get_server_executable(find_toolchain(sources))
