"""Measures provers that use a model: the holes that they close, and HFProver's candidates per second."""

import json
import time
from pathlib import Path
from typing import Annotated

import suites
import typer

from prover.cancellation import CancellationToken
from prover.models.base import ModelProver
from prover.models.prompts import ModelInput
from prover.session.prover_loader import load_prover
from prover.training import records

app = typer.Typer(add_completion=False)


@app.command("holes")
def count_closed_holes(
    provers: Annotated[list[str], typer.Argument(help='Values of the `prover` setting; "" is the default.')],
    suite: str = "textbook",
    projects: Annotated[Path, typer.Option(help="The directory that contains the suite's project.")] = Path(),
    budget: float = 10,
    every: Annotated[int, typer.Option(help="Use every Nth hole of each file.")] = 1,
) -> None:
    """Counts the holes that get an unconditional proof within the budget. The model is loaded beforehand."""
    for name in provers:
        prover, closed, hole_count = load_prover(name), [], 0
        if isinstance(prover, ModelProver):
            prover.inference_client.start_loading().result()
        for file, source, holes in suites.open_files(projects, [suite], budget):
            for hole in holes[::every]:
                job = suites.load_hole(file, *hole.insert_tactic(source, "sorry"))
                while job.stage != "done" and not job.is_proved:
                    file.run_job(job, prover, CancellationToken())
                closed += [(hole.theorem, round(job.elapsed_seconds, 1))] * job.is_proved
                hole_count += 1
        print(json.dumps({"prover": name, "holes": hole_count, "closed": len(closed), "seconds": closed}), flush=True)


@app.command("speed")
def measure_speed(checkpoint: str, traces: Path, goals: int = 8, candidates: int = 16, threads: int = 1) -> None:
    """Compares one batched generation per goal with one sampling `generate` call per candidate."""
    import torch

    from prover.models.worker.checkpoint import LoadOptions, suppress_library_output
    from prover.models.worker.generator import Generator

    suppress_library_output()
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    generator = Generator(LoadOptions.resolve_device("auto", False), checkpoint, candidates=candidates)
    model = generator.model

    def generate_sequentially(model_input: ModelInput) -> list[str]:
        prompt = torch.tensor([generator.encode_prompt(model_input)], device=model.device)
        prefix_length = 1 if model.config.is_encoder_decoder else prompt.shape[1]
        options = {"attention_mask": torch.ones_like(prompt), "max_new_tokens": generator.max_new_tokens}
        rows = (model.generate(prompt, do_sample=True, **options)[0, prefix_length:] for _ in range(candidates))
        return [text for row in rows for text in generator.decode_candidates(row.tolist())]

    def generate_batched(model_input: ModelInput) -> list[str]:
        return [text for text, _ in generator.generate_candidates(model_input)]

    traced = list(records.read_records(traces))
    model_inputs = [ModelInput(record.goal, "") for record in traced[:: max(1, len(traced) // goals)][:goals]]
    generate_batched(ModelInput("⊢ True", ""))
    for generate in (generate_batched, generate_sequentially):
        start_time = time.perf_counter()
        outputs = [generate(model_input) for model_input in model_inputs]
        seconds = time.perf_counter() - start_time
        counts = {"candidates": sum(map(len, outputs)), "distinct": sum(len(set(texts)) for texts in outputs)}
        method = generate.__name__
        print(json.dumps({"method": method, "goals": len(model_inputs), "seconds": round(seconds, 2), **counts}))


if __name__ == "__main__":
    app()
