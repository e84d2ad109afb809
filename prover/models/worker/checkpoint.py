"""Loads a checkpoint, for inference or for training."""

import contextlib
import json
import pickle
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import cached_file
lazy from peft import PeftModel

from prover.errors import ProverError
from prover.models import manifest
from prover.models.prompts import PROMPT_FORMATS, PromptFormat, find_model_format


@dataclass(frozen=True)
class LoadOptions:
    device: str
    trust_remote_code: bool = False

    @staticmethod
    def resolve_device(device: str, trust_remote_code: bool) -> LoadOptions:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        return LoadOptions(device, trust_remote_code)

    @property
    def dtype(self) -> Any:
        """Most CPUs only emulate half precision."""
        return torch.float32 if self.device == "cpu" else "auto"


def suppress_library_output() -> None:
    """The warnings and progress bars of transformers would fill the editor's log."""
    warnings.simplefilter("ignore", FutureWarning)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


@contextlib.contextmanager
def wrap_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ProverError(f"The model `{name}` cannot be loaded. {error}") from None


def find_file(name: str, file: str) -> Path | None:
    """The path of `file` in the directory or Hub model `name`, or `None` if it does not exist."""
    if Path(name).is_file():
        return None
    with contextlib.suppress(OSError):
        return Path(path) if (path := cached_file(name, file)) else None
    return None


def load_lightning_checkpoint(
    file: str, attribute: str, model_class: Any, load_options: LoadOptions
) -> tuple[Any, Any]:
    """The model that LeanDojo's Lightning module holds as `attribute`, and its tokenizer. No pickled code runs."""
    with wrap_load_errors(file):
        try:
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
            weights, base = checkpoint["state_dict"], checkpoint["hyper_parameters"]["model_name"]
            model = model_class.from_config(AutoConfig.from_pretrained(base))
            prefix = f"{attribute}."
            model.load_state_dict({key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)})
        except (pickle.UnpicklingError, RuntimeError, LookupError, EOFError, TypeError) as error:
            raise ValueError(
                f"Expected a Lightning checkpoint of tensors and plain values, with a `{attribute}`: {str(error)[:200]}"
            ) from None
        return model.to(load_options.device).eval(), AutoTokenizer.from_pretrained(base)


def load_checkpoint(name: str, load_options: LoadOptions, *, use_lora: bool = False) -> tuple[Any, Any]:
    """A model, with any adapter merged into it, and its tokenizer."""
    if Path(name).is_file():
        return load_lightning_checkpoint(name, "generator", AutoModelForSeq2SeqLM, load_options)
    trust_arguments = {"trust_remote_code": load_options.trust_remote_code}
    with wrap_load_errors(name):
        adapter = find_file(name, "adapter_config.json")
        if use_lora and not adapter:
            raise ProverError(
                f"`{name}` has no adapter_config.json. Remove `use_lora`, or name the adapter's directory."
            )
        base = json.loads(adapter.read_bytes())["base_model_name_or_path"] if adapter else name
        config = AutoConfig.from_pretrained(base, **trust_arguments)
        model_class: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        model = model_class.from_pretrained(base, dtype=load_options.dtype, **trust_arguments)
        tokenizer = AutoTokenizer.from_pretrained(
            name if find_file(name, "tokenizer_config.json") else base, **trust_arguments
        )
        if adapter:
            resize_embeddings(model, tokenizer)
            model = PeftModel.from_pretrained(model, name).merge_and_unload()
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return model.to(load_options.device).eval(), tokenizer


def resize_embeddings(model: Any, tokenizer: Any) -> None:
    """Adds an embedding for each token that was added to `tokenizer`."""
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(len(tokenizer))


def infer_prompt_format(name: str, model: Any, tokenizer: Any) -> PromptFormat:
    """The format in the manifest, or else one inferred from `name` and the model's architecture."""
    if file := find_file(name, manifest.FILE_NAME):
        return PromptFormat.from_prompt(manifest.read_manifest(file)["prompt"])
    named_format = find_model_format(name)
    if named_format and (tokenizer.chat_template or not named_format.chat):
        return named_format
    if model.config.is_encoder_decoder:
        return PROMPT_FORMATS["reprover" if is_byte_level(tokenizer) else "goal"]
    return PROMPT_FORMATS["chat" if tokenizer.chat_template else "llmstep"]


def is_byte_level(tokenizer: Any) -> bool:
    """ReProver's generator and retriever, and the checkpoints fine-tuned from them, are ByT5 models."""
    return type(tokenizer).__name__.startswith("ByT5")


def get_context_length(model: Any) -> int:
    """In tokens. A model with relative positions declares no limit."""
    return int(getattr(model.config, "max_position_embeddings", None) or 4096)
