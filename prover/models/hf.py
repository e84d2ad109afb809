"""A model from the Hugging Face Hub or a local directory."""

import os
from pathlib import Path

from prover.errors import ProverError
from prover.models import manifest
from prover.models.base import LATE_TIMEOUT_SECONDS, ModelProver
from prover.models.extra import require_models
from prover.models.inference import Candidate, RequestControl
from prover.models.process import ModelProcess
from prover.models.prompts import ModelInput, PromptFormat


class HFProver(ModelProver):
    """`docs/models.md` explains the arguments. The model is loaded on first use."""

    def __init__(
        self,
        ckpt_path: str | os.PathLike[str],
        use_lora: bool = False,
        device: str = "auto",
        *,
        prompt: str = "auto",
        chat: bool = False,
        system: str | None = None,
        candidates: int | None = None,
        max_prompt_tokens: int | None = None,
        max_new_tokens: int | None = None,
        threads: int | None = None,
        trust_remote_code: bool = False,
        repairs: int = 0,
        max_requests: int = 100,
        alone: bool = False,
        late_timeout: float = LATE_TIMEOUT_SECONDS,
    ) -> None:
        require_models(type(self).__name__)
        super().__init__(alone=alone, max_requests=max_requests, repairs=repairs, late_timeout=late_timeout)
        if any(count is not None and count < 1 for count in (candidates, max_prompt_tokens, max_new_tokens, threads)):
            raise ProverError("`candidates`, `max_prompt_tokens`, `max_new_tokens` and `threads` must be at least 1.")
        self.ckpt_path = resolve_checkpoint(ckpt_path)
        self._generator_arguments = {
            "name": self.ckpt_path,
            "use_lora": use_lora,
            "prompt_format": None if prompt == "auto" else PromptFormat.from_prompt(prompt, chat),
            "system": system,
            "candidates": candidates,
            "max_prompt_tokens": max_prompt_tokens,
            "max_new_tokens": max_new_tokens,
        }
        self._runtime_arguments = {"device": device, "threads": threads, "trust_remote_code": trust_remote_code}
        self._process = ModelProcess()

    def load_model(self) -> PromptFormat:
        self._process.start_worker(is_background=self.is_in_editor)
        self._process.call_method("configure_runtime", **self._runtime_arguments)
        prompt_format: PromptFormat = self._process.call_method("load_generator", **self._generator_arguments)
        return prompt_format

    def generate_candidates(self, model_input: ModelInput, control: RequestControl) -> list[Candidate]:
        candidates = self._process.call_method("generator.generate_candidates", model_input=model_input)
        return [Candidate(text, score) for text, score in candidates]

    def close(self) -> None:
        """Stops the model's process. Otherwise it stops when the prover is garbage-collected."""
        self._process.close()


def resolve_checkpoint(name: str | os.PathLike[str]) -> str:
    """Returns the absolute path of a directory or `.ckpt` file, or the unchanged name of a model on the Hub."""
    path = Path(name).expanduser()
    if path.is_dir() or (path.suffix == ".ckpt" and path.is_file()):
        if not manifest.read_manifest(path / manifest.FILE_NAME).get("finished", True):
            raise ProverError(f"The training of {path} has not finished. Run the same `lsp-prover train` to resume.")
        return os.fspath(path.absolute())
    if (
        not isinstance(name, str)
        or path.is_absolute()
        or name.startswith(".")
        or path.suffix == ".ckpt"
        or len(path.parts) not in (1, 2)
    ):
        raise ProverError(f"`{name}` is neither a directory, a `.ckpt` file nor a model on the Hugging Face Hub.")
    return name
