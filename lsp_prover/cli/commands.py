"""The command line's arguments."""

import atexit
import logging
import math
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer
lazy import psutil

from lsp_prover.cli import training
lazy from lsp_prover.cli import formats
lazy from lsp_prover.cli.doctor import Doctor
lazy from lsp_prover.cli.mcp import transports
lazy from lsp_prover.cli.options import ProveOptions
lazy from lsp_prover.cli.run import ProveRun
lazy from lsp_prover.lsp import server
lazy from prover.lean.processes import kill_descendants

app = typer.Typer(
    help="Proves Lean 4 sorries, in your editor or on the command line.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Prover = Annotated[str | None, typer.Option(help="A BaseProver: module:Class, file.py:Class or HFProver('directory').")]
Timeout = Annotated[float | None, typer.Option(help="Seconds of search for each hole.", show_default="10")]
Workers = Annotated[int | None, typer.Option(help="Tactics that run at once.", show_default="cores, up to 4")]
Memory = Annotated[int | None, typer.Option(help="Megabytes for Lean.", show_default="a quarter of the machine's")]


def _reserve_stdout() -> BinaryIO:
    """Reserves standard output for the result alone. What a prover or a library prints goes to standard error."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return reserved


def _kill_children_at_exit() -> None:
    def raise_interrupt(*_: object) -> None:
        # The exit waits for threads, and one may be waiting for Lake.
        kill_descendants(psutil.Process())
        raise KeyboardInterrupt

    # For Windows, where a process has no supervisor.
    atexit.register(kill_descendants, psutil.Process())
    signal.signal(signal.SIGTERM, raise_interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, raise_interrupt)


def _drop_unset(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


@app.command()
def serve(
    # Clients add these. `initialize` names the editor's process too.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
    editor_pid: Annotated[int, typer.Option("--clientProcessId", hidden=True)] = 0,
) -> None:
    """Serve the Language Server Protocol on standard input and output."""

    logging.basicConfig(level=logging.WARNING)
    logging.getLogger("lsp_prover").setLevel(logging.INFO)
    raise typer.Exit(server.run_server(sys.stdin.buffer, _reserve_stdout()))


@app.command()
def prove(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Lean files, directories of them, or File.lean:LINE.", show_default="the Lake project"),
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Write the proofs to the files.")] = False,
    timeout: Timeout = None,
    deadline: Annotated[float | None, typer.Option(help="Seconds for the whole run.")] = None,
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Read the text from standard input. A path gives only its project.")
    ] = False,
    max_heartbeats: Annotated[
        int | None, typer.Option(min=1, help="A budget for each hole, with which every run gives the same output.")
    ] = None,
    prover: Prover = None,
    workers: Workers = None,
    jobs: Annotated[
        int, typer.Option(min=0, help="Files at once, which share the workers.", show_default="one for each worker")
    ] = 0,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Prove only the Kth of N shards of the files.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each hole, and no diff.")] = False,
    github: Annotated[bool, typer.Option("--github", help="Print annotations for GitHub, and no diff.")] = False,
    memory: Memory = None,
    unproved: Annotated[
        bool, typer.Option("--unproved", help="Also apply proofs that depend on unproved lemmas.")
    ] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Also apply case splits that leave `sorry` in some cases.")
    ] = False,
    repair: Annotated[bool, typer.Option("--repair", help="First repair broken proofs and deprecated names.")] = False,
    shorten: Annotated[bool, typer.Option("--shorten", help="First shorten the finished proofs.")] = False,
    store: Annotated[bool, typer.Option(help="Keep proofs, and an interrupted run, in the cache.")] = True,
    explain: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Show the cost by generator, and draw each search.")
    ] = None,
) -> None:
    """Print a diff that proves the files' sorries. Exit 0 if no hole is left, 1 if some are, 2 on an error."""

    if json and github:
        raise typer.BadParameter("Give --json or --github, not both.")
    if max_heartbeats and (repair or shorten or prover):
        raise typer.BadParameter("--max-heartbeats does not apply to --repair, --shorten or --prover. Give --timeout.")
    if deadline is not None and not deadline > 0:
        raise typer.BadParameter(f"--deadline must be a positive number of seconds, not {deadline}.")
    paths = paths or ([Path("Stdin.lean")] if stdin else [])
    if stdin and (write or shard or len(paths) > 1 or paths[0].is_dir()):
        raise typer.BadParameter("--stdin takes at most one file's path, and neither --write nor --shard.")
    _kill_children_at_exit()
    overrides = _drop_unset(
        timeout=timeout,
        prover=prover,
        workers=workers,
        memory=memory,
        storeProofs=store and not explain and not max_heartbeats,
    )
    options = ProveOptions(
        write, unproved, partial, repair, explain, max_heartbeats or math.inf, timeout is not None, shorten
    )
    formatter = formats.format_json_lines if json else formats.format_annotations if github else formats.format_diff
    run = ProveRun(_reserve_stdout(), options, formatter, jobs, deadline)
    raise typer.Exit(run.prove_files(paths, overrides, shard, sys.stdin.buffer if stdin else None))


@app.command()
def mcp(
    project: Annotated[
        Path | None,
        typer.Argument(
            exists=True,
            file_okay=False,
            help="Where relative paths start. Nothing outside it is written.",
            show_default="the current directory, and its Lake project",
        ),
    ] = None,
    http: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65_535, help="Serve HTTP on 127.0.0.1, with a token. 0: a free port."),
    ] = None,
    timeout: Timeout = None,
    prover: Prover = None,
    workers: Workers = None,
    memory: Memory = None,
    store: Annotated[bool, typer.Option(help="Keep proofs in the cache.")] = True,
) -> None:
    """Serve the Model Context Protocol, for coding agents, on standard input and output or over HTTP."""

    logging.basicConfig(level=logging.WARNING)
    overrides = _drop_unset(timeout=timeout, prover=prover, workers=workers, memory=memory, storeProofs=store)
    transports.run_server(project, overrides, http)


@app.command()
def doctor(
    path: Annotated[Path, typer.Argument(exists=True, help="A Lean file, or a directory.")] = Path(),
    prover: Prover = None,
) -> None:
    """Check the toolchain, the Lean server, the project and the prover. Exit 1 if a check fails."""

    _kill_children_at_exit()
    raise typer.Exit(0 if Doctor(path, _drop_unset(prover=prover)).run_checks() else 1)


app.add_typer(training.app)
