"""Which configuration files apply to a Lean file, and which files they exclude."""

import os

import pytest

from lsp_prover.settings import Settings, find_project_file
from prover.lean.project import find_lake_root


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_nothing_in_or_above_a_shared_directory_applies_below_it(tmp_path):
    create_files(tmp_path, "lsp-prover.toml", "shared/lsp-prover.toml", "shared/lakefile.lean", "shared/mine/A.lean")
    (tmp_path / "shared").chmod(0o1777)
    assert find_project_file(tmp_path / "shared/mine") is find_lake_root(tmp_path / "shared/mine") is None


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can create another user's file")
@pytest.mark.parametrize(("mode", "start"), [(0o1777, "."), (0o777, "mine"), (0o755, "mine")])
def test_another_users_file_does_not_apply(tmp_path, mode, start):
    create_files(tmp_path, "lsp-prover.toml", "lakefile.lean", "mine/A.lean")
    tmp_path.chmod(mode)
    assert find_project_file(tmp_path / start).parent == find_lake_root(tmp_path / start) == tmp_path
    for name in ("lsp-prover.toml", "lakefile.lean"):
        os.chown(tmp_path / name, 65534, 65534)
    assert find_project_file(tmp_path / start) is find_lake_root(tmp_path / start) is None


@pytest.mark.parametrize(
    ("markers", "applies"),
    [([], True), (["a/.git"], False), (["a/lakefile.toml"], False), ([".git", "a/lakefile.toml"], True)],
)
def test_settings_come_from_within_the_project_or_its_repository(tmp_path, markers, applies):
    create_files(tmp_path, "lsp-prover.toml", "a/b/A.lean", *markers)
    assert (find_project_file(tmp_path / "a/b") is not None) == applies


@pytest.mark.parametrize(
    ("pattern", "excluded"),
    [
        ("A.lean", ["A.lean", "B/A.lean", "B/C/A.lean"]),
        ("./A.lean", ["A.lean"]),
        ("/A.lean", ["A.lean"]),
        ("ROOT/B/A.lean", ["B/A.lean"]),
        ("../NAME/A.lean", ["A.lean"]),
        ("**/A.lean", ["A.lean", "B/A.lean", "B/C/A.lean"]),
        ("B/**/A.lean", ["B/A.lean", "B/C/A.lean"]),
        (".\\B\\C\\", ["B/C/A.lean"]),
        ("B//C/", ["B/C/A.lean"]),
        ("[x].lean", ["[x].lean"]),
        ("./", ["A.lean", "B/A.lean", "B/C/A.lean", "[x].lean"]),
    ],
)
def test_exclude(tmp_path, pattern, excluded):
    create_files(tmp_path, "lsp-prover.toml")
    settings = Settings(exclude=[pattern.replace("ROOT", str(tmp_path)).replace("NAME", tmp_path.name)])
    names = ["A.lean", "B/A.lean", "B/C/A.lean", "[x].lean"]
    assert [name for name in names if settings.resolve_for_file(tmp_path / name) is None] == excluded


def test_a_projects_timeout_applies_unless_the_user_sets_one(tmp_path):
    (tmp_path / "lsp-prover.toml").write_text("timeout = 7")
    assert Settings().resolve_for_file(tmp_path / "A.lean").timeout == 7
    assert Settings(timeout=10).resolve_for_file(tmp_path / "A.lean").timeout == 10
