"""The commands `trace`, `train` and `learn`."""

import contextlib
import json
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
lazy from rich.progress import Progress, TimeRemainingColumn

lazy from lsp_prover.cli.display import create_progress
lazy from lsp_prover.cli.files import read_text
lazy from lsp_prover.cli.selection import select_files
lazy from lsp_prover.settings import PROJECT_FILE, Settings
lazy from prover import ProverError
lazy from prover.escaping import escape_line, escape_message
lazy from prover.models.extra import require_models
lazy from prover.text import SourceText
lazy from prover.training import learning, records
lazy from prover.training import trace as tracing
lazy from prover.training import train as training
lazy from prover.weights import load_weights

app = typer.Typer()
EXIT_INCOMPLETE, EXIT_ERROR = 1, 2


@contextlib.contextmanager
def _show_progress() -> Iterator[Progress]:
    """A bar on standard error. An error that the user can correct ends the command."""
    progress = create_progress(TimeRemainingColumn())
    try:
        with progress:
            yield progress
    except (ProverError, OSError) as error:
        progress.console.print(escape_message(f"error: {error}"))
        raise typer.Exit(EXIT_ERROR) from None


@app.command()
def trace(
    paths: Annotated[list[Path], Argument(help="Lean files, or directories of them.", show_default=False)],
    output: Annotated[Path, Option("--output", "-o", help="The JSON Lines file to write.")] = Path("traces.jsonl"),
) -> None:
    """Write each tactic of the finished proofs, with its goal and premises. Exit 1 if a file was skipped."""

    step_count = failure_count = 0
    with _show_progress() as progress, contextlib.ExitStack() as cleanup:
        files = select_files(paths)
        records.require_replaceable(output)
        directory = cleanup.enter_context(
            tempfile.TemporaryDirectory(dir=output.resolve().parent, prefix=".lsp-prover-")
        )
        temporary = Path(directory) / output.name
        task = progress.add_task("", total=len(files))
        with temporary.open("w", encoding="utf-8", newline="\n") as lines:
            for file in files:
                progress.update(task, description=escape_line(str(file)))
                try:
                    traced = tracing.trace_file(file, read_text(file), progress.console.print)
                except ProverError as error:
                    progress.console.print(escape_message(f"{file}: skipped. {error}"))
                    failure_count += 1
                else:
                    lines.writelines(f"{record.model_dump_json()}\n" for record in traced.records)
                    step_count += len(traced.records)
                    error_count = traced.failed_command_count
                    suffix = f", and none from {error_count} commands with errors" if error_count else ""
                    progress.console.print(escape_line(f"{file}: {len(traced.records)} steps{suffix}"))
                progress.advance(task)
        if not step_count:
            raise ProverError(f"No finished tactic proof was found, so {output} was not written.")
        temporary.replace(output.resolve())
        progress.console.print(escape_line(f"Wrote {step_count} steps to {output}."))
    raise typer.Exit(EXIT_INCOMPLETE if failure_count else 0)


@app.command()
def train(
    traces: Annotated[list[Path], Argument(help="Files that `trace` wrote.", show_default=False)],
    base: Annotated[str, Option(help="The model to start from: a hub name or a directory.", show_default=False)],
    output: Annotated[Path, Option("--output", "-o", help="The directory for the model.", show_default=False)],
    prompt: Annotated[str, Option(help="goal, llmstep, bfs, or a template with {goal}.")] = "auto",
    epochs: Annotated[float, Option(min=0.001, help="Passes over the traces.")] = 3,
    steps: Annotated[int, Option(min=0, help="Train for this many batches, in place of --epochs.")] = 0,
    batch_size: Annotated[int, Option(min=1)] = 8,
    learning_rate: Annotated[float, Option(min=0)] = 2e-4,
    max_prompt_tokens: Annotated[int, Option(min=16, help="Longer goals are truncated.")] = 512,
    max_tactic_tokens: Annotated[int, Option(min=2, help="Longer tactics are skipped.")] = 64,
    lora: Annotated[bool, Option("--lora", help="Train a LoRA adapter, and not the whole model.")] = False,
    bf16: Annotated[bool, Option("--bf16", help="Use mixed precision.")] = False,
    seed: int = 0,
    save_every: Annotated[int, Option(min=1, help="Batches between the saves that a run resumes from.")] = 200,
) -> None:
    """Fine-tune a model on traces, into a directory that HFProver opens. Run it again to resume."""

    with _show_progress() as progress:
        require_models("`lsp-prover train`")
        examples = [record for path in traces for record in records.read_records(path)]

        task = progress.add_task("Loading", total=None)

        def report_step(step: int, total: int, loss: float | None) -> None:
            description = "Training" if loss is None else f"Loss {loss:.3f}"
            progress.update(task, description=description, completed=step, total=total)
            if progress.disable and (step % max(1, total // 20) == 0 or step == total):
                progress.console.print(f"Step {step} of {total}. {description}")

        sizes = batch_size, learning_rate, max_prompt_tokens, max_tactic_tokens
        config = training.TrainingConfig(base, prompt, epochs, steps, *sizes, lora, bf16, seed)
        training.train_model(examples, output, config, save_every, progress.console.print, report_step)
        progress.console.print(f"To use it: --prover 'HFProver(ckpt_path={json.dumps(str(output))})'")


@app.command()
def learn(
    paths: Annotated[list[Path], Argument(help="Built Lean files, or directories of them.", show_default=False)],
    output: Annotated[Path, Option("--output", "-o", help="The file for the weights.")] = Path("lsp-prover.npz"),
    holes: Annotated[int, Option(min=2, help="Holes to cut. A quarter are from modules that are held out.")] = 1000,
    rounds: Annotated[int, Option(min=1, help="Each searches new holes with the weights of the last.")] = 2,
    max_heartbeats: Annotated[int, Option(min=1, help="The budget for each hole.")] = 6000,
    base: Annotated[Path | None, Option(help="The weights to start from.", show_default="the package's")] = None,
    workers: Annotated[int, Option(min=0, max=256, help="Files at once.", show_default="cores, up to 4")] = 0,
) -> None:
    """Retrain the search's premise selector and scorer on finished proofs. Exit 1 if a file was skipped."""

    failed: set[Path] = set()
    with _show_progress() as progress:
        require_models("`lsp-prover learn`")
        if output.exists():
            # It refuses to overwrite any other kind of file.
            load_weights(output)
        elif not output.resolve().parent.is_dir():
            raise ProverError(f"The directory of {output} does not exist.")
        task = progress.add_task("Reading", total=None)

        def start_stage(stage: str, hole_count: int) -> None:
            progress.reset(task, description=stage, total=hole_count)
            if progress.disable:
                progress.console.print(f"{stage}: {hole_count} holes" if hole_count else stage)

        def report_failure(file: Path, message: str) -> None:
            if file not in failed:
                progress.console.print(escape_message(f"{file}: skipped. {message}"))
            failed.add(file)

        sources = {}
        for file in select_files(paths):
            try:
                sources[file] = SourceText(read_text(file)).for_lean
            except ProverError as error:
                report_failure(file, str(error))
        solver = Settings(workers=workers).get_options().solver
        result = learning.learn_weights(
            sources,
            load_weights(base),
            learning.LearningOptions(solver, holes, rounds, max_heartbeats),
            learning.LearningProgress(start_stage, lambda: progress.advance(task), report_failure),
        )
        result.weights.write(output)
        for line in _describe_learning(result, output, max_heartbeats):
            progress.console.print(escape_line(line))
    raise typer.Exit(EXIT_INCOMPLETE if failed else 0)


def _describe_learning(result: learning.LearningResult, output: Path, max_heartbeats: int) -> Iterator[str]:
    yield f"Trained on {result.training_hole_count} holes, and wrote {output}."
    module_count = len(result.held_out_files)
    yield f"Held out: {len(result.comparisons)} holes in {module_count} module{'s' * (module_count > 1)}."
    for budget in max_heartbeats / 5, math.inf:
        before, after = (
            sum(pair[index].is_closed and pair[index].heartbeats <= budget for pair in result.comparisons)
            for index in (0, 1)
        )
        yield f"Closed within {min(budget, max_heartbeats):,.0f} heartbeats: {before} before, {after} after."
    setting = f"weights = {json.dumps(output.name, ensure_ascii=False)}"
    yield f"To use the new weights, put `{setting}` in the {PROJECT_FILE} of their directory."
