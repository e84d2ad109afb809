"""`--explain`: the cost of each search by generator, and its graph as a picture."""

from pathlib import Path

from lsp_prover.cli.results import get_position
from prover import ProverError
from prover.session import SearchProfile


def write_explanation(profile: SearchProfile, path: Path, directory: Path) -> list[str]:
    """Writes the pictures, and returns the lines to display."""
    line, column = get_position(profile.source, profile.offset)
    lines = [f"{path}:{line}:{column}: {profile.elapsed_seconds:.2f} s, {profile.tactic_count:,} tactics"]
    for index, picture in enumerate(profile.svg_pictures):
        file = directory / f"{_get_dotted_name(path)}-{line}-{column}{f'-{index}' if index else ''}.svg"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            file.write_text(picture, encoding="utf-8")
        except OSError as error:
            raise ProverError(
                f"{file} cannot be written: {error.strerror}. Give --explain another directory."
            ) from None
        lines.append(f"  graph: {file}")
    return lines + [f"  {cost:>6} heartbeats  {name}" for name, cost in profile.heartbeats_by_generator.most_common()]


def _get_dotted_name(path: Path) -> str:
    """As in `Data.List.Basic`, since many of a project's files share a name."""
    root, path = Path.cwd(), path.parent.resolve() / path.name
    return ".".join(path.relative_to(root if path.is_relative_to(root) else path.anchor).with_suffix("").parts)
