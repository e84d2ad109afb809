"""A project is read as Lake and Lean's own server read it."""

import json
import shutil
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from filelock import FileLock

from prover import ProverError
from prover.cancellation import CancellationToken
from prover.lean.project import Project, find_lake_root
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from tests.commands import run_prove
from tests.lsp.lean import make_project
from tests.proving import load_file

HEADER = {"imports": [], "isModule": False}
LAKEFILE = "import Lake\nopen Lake DSL\npackage demo"


def run_command(directory, *command):
    return subprocess.run(
        command, cwd=directory, check=True, capture_output=True, text=True, timeout=300
    ).stdout.strip()


def create_commit(directory):
    run_command(directory, "git", "add", ".")
    run_command(
        directory, "git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "change"
    )
    return run_command(directory, "git", "rev-parse", "HEAD")


def get_statuses(directory, file):
    result = run_prove(directory, file, "--json", "--no-store")
    records = sorted(map(json.loads, result.stdout.splitlines()), key=lambda record: record["line"])
    return [record["status"] for record in records]


@pytest.fixture
def user(tmp_path):
    """A project that has fetched its dependency `demo`, from a sibling directory."""
    origin = make_project(tmp_path / "origin", build=False)
    run_command(origin, "git", "init")
    require = f'[[require]]\nname = "demo"\ngit = "{origin.as_posix()}"\nrev = "{create_commit(origin)}"\n'
    (tmp_path / "user").mkdir()
    (tmp_path / "user" / "lakefile.toml").write_text(f'name = "user"\n{require}')
    run_command(tmp_path / "user", "lake", "update")
    return tmp_path / "user"


@pytest.mark.parametrize("module", ["Base", "Base.Part"])
def test_an_import_from_the_artifact_cache_is_indexed_and_its_next_build_is_detected(tmp_path, monkeypatch, module):
    monkeypatch.setenv("LAKE_CACHE_DIR", str(tmp_path / "artifacts"))
    lakefile = make_project(tmp_path, "import Base.Part", build=False) / "lakefile.toml"
    lakefile.write_text("enableArtifactCache = true\n" + lakefile.read_text())
    (tmp_path / "Base").mkdir()

    def build(value):
        (tmp_path / f"{module.replace('.', '/')}.lean").write_text(f"theorem fact : 0 < {value} := by decide")
        run_command(tmp_path, "lake", "build")

    for value in (4, 3):
        build(value)
    shutil.rmtree(tmp_path / ".lake/build")
    build(3)
    assert not list(tmp_path.glob(".lake/build/**/*.olean"))
    with closing(
        FileSolver(tmp_path / "Use.lean", "import Base\nexample : True := sorry", SolverOptions(), {})
    ) as file:
        load_file(file)
        assert "fact" in file.environment.get_imports(CancellationToken()).index.names and not file.is_outdated()
        build(4)
        assert file.is_outdated()


def test_a_dependency_at_another_commit_is_not_moved(user):
    Project.find(user)
    clone = user / ".lake/packages/demo"
    moved = create_commit(clone)
    with pytest.raises(ProverError, match=r"dependencies.*lake build"):
        Project.find(user)
    assert run_command(clone, "git", "rev-parse", "HEAD") == moved


def test_an_overridden_dependency_need_not_be_fetched(user):
    (user / ".lake/packages/demo").rename(user / "mine")
    with pytest.raises(ProverError, match="dependencies"):
        Project.find(user)
    packages = [{"name": "demo", "type": "path", "dir": "mine", "inherited": False}]
    (user / ".lake/package-overrides.json").write_text(json.dumps({"schemaVersion": "1.1.0", "packages": packages}))
    assert Project.find(user).find_source("Base").samefile(user / "mine/Base.lean")


def test_a_dependency_is_read_in_the_project_that_uses_it(user):
    assert find_lake_root(user / ".lake/packages/demo") == user
    project = Project.find(user / ".lake/packages/demo")
    assert project.get_module_setup(user / ".lake/packages/demo/Base.lean", HEADER)[0]["name"] == "Base"


def test_a_file_that_is_not_saved_has_the_projects_options(tmp_path):
    (tmp_path / "lakefile.toml").write_text('name = "demo"\nleanOptions = {autoImplicit = false}\n')
    assert Project.find(tmp_path).get_module_setup(tmp_path / "New.lean", HEADER)[0]["options"] == {
        "autoImplicit": False
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lakefile.toml", 'name = "demo"\nmoreGlobalServerArgs = FLAGS\nleanOptions = {maxRecDepth = 900}\n'),
        (
            "lakefile.lean",
            LAKEFILE + " where\n  moreServerArgs := #FLAGS\n  leanOptions := #[⟨`maxRecDepth, .ofNat 900⟩]",
        ),
    ],
)
def test_the_servers_flags_apply_below_a_files_options(tmp_path, name, text):
    flags = json.dumps(["-j2", "-D", "autoImplicit=false", "-DmaxRecDepth=7"])
    (tmp_path / name).write_text(text.replace("FLAGS", flags), encoding="utf-8")
    (tmp_path / "A.lean").write_text("example (n : Nat) : n + 0 = n := sorry\nexample : m + 0 = m := sorry\n")
    options = Project.find(tmp_path).get_module_setup(tmp_path / "A.lean", HEADER)[0]["options"]
    assert options == {"autoImplicit": "false", "maxRecDepth": 900}
    assert [status == "proved" for status in get_statuses(tmp_path, "A.lean")] == [True, False]


def test_another_lake_that_is_configuring_is_waited_for(tmp_path, monkeypatch):
    (tmp_path / "lakefile.lean").write_text(LAKEFILE)
    project = Project.find(tmp_path)
    (tmp_path / "lakefile.lean").write_text(LAKEFILE + "\n-- changed")
    (trace,) = tmp_path.glob(".lake/**/lakefile.olean.trace")
    other = FileLock(trace.with_suffix(".lock"), thread_local=False)
    other.acquire()
    monkeypatch.setattr("prover.lean.toolchain.time", SimpleNamespace(sleep=lambda _: other.release()))
    assert project.get_module_setup(tmp_path / "A.lean", HEADER)[1] is False and not other.is_locked


@pytest.mark.parametrize("setting", ["precompileModules", "enableArtifactCache"])
def test_plugins_and_cached_imports(tmp_path, monkeypatch, setting):
    monkeypatch.setenv("LAKE_CACHE_DIR", str(tmp_path / "artifacts"))
    root = make_project(tmp_path / "demo", "initialize count : IO.Ref Nat ← IO.mkRef 0\ndef base := 3\n", build=False)
    (root / "lakefile.toml").write_text(f"{setting} = true\n" + (root / "lakefile.toml").read_text())
    (root / "A.lean").write_text("import Base\nexample : base = 3 := sorry\n")
    # As an editor does. `lake build` leaves out the plugins that no module of a library imports.
    setup = json.loads(run_command(root, "lake", "setup-file", "A.lean"))
    assert bool(setup["plugins"]) == (setting == "precompileModules")
    assert get_statuses(root, "A.lean") == ["proved"]


def test_a_hole_in_the_lakefile(tmp_path):
    (tmp_path / "lakefile.lean").write_text(LAKEFILE + "\nexample : 1 = 1 := sorry\n")
    assert get_statuses(tmp_path, "lakefile.lean") == ["proved"]
