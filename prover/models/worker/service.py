"""The methods that `ModelProcess.call_method` can call."""

import os
from typing import Any

import torch

from prover.models.prompts import PromptFormat
from prover.models.worker.checkpoint import LoadOptions, suppress_library_output
from prover.models.worker.encoder import Encoder
from prover.models.worker.generator import Generator


class Service:
    _load_options: LoadOptions

    def configure_runtime(self, device: str, threads: int | None, trust_remote_code: bool) -> None:
        suppress_library_output()
        # Leave half of the cores to Lean.
        torch.set_num_threads(threads or max(1, (os.cpu_count() or 1) // 2))
        self._load_options = LoadOptions.resolve_device(device, trust_remote_code)

    def load_generator(self, **arguments: Any) -> PromptFormat:
        self.generator = Generator(self._load_options, **arguments)
        return self.generator.prompt_format

    def load_encoder(self, name: str) -> None:
        self.encoder = Encoder(self._load_options, name)
