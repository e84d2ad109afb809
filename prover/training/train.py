"""Fine-tunes a model to write a goal's next tactic."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AddedToken, DataCollatorForSeq2Seq, Trainer, TrainingArguments, set_seed
from transformers.trainer_callback import PrinterCallback, ProgressCallback, TrainerCallback
lazy from peft import LoraConfig, get_peft_model

from prover.errors import ProverError
from prover.lean.build import ActivityCallback
from prover.models import manifest
from prover.models.hf import resolve_checkpoint
from prover.models.prompts import ModelInput, PromptFormat
from prover.models.truncation import truncate_input
from prover.models.worker.checkpoint import (
    LoadOptions,
    get_context_length,
    load_checkpoint,
    resize_embeddings,
    suppress_library_output,
)
from prover.training.records import Record

#: The label of a token that is excluded from the loss.
_IGNORED_LABEL = -100
_CHECKPOINT_PATTERN = "checkpoint-*"


@dataclass(frozen=True)
class TrainingConfig:
    """A resumed run must have the same values. The field names are keys of the manifest."""

    base: str
    prompt: str
    epochs: float
    #: If positive, it overrides `epochs`.
    steps: int
    batch_size: int
    learning_rate: float
    max_prompt_tokens: int
    max_tactic_tokens: int
    lora: bool
    bf16: bool
    seed: int


ProgressHandler = Callable[[int, int, float | None], None]


def train_model(
    records: Sequence[Record],
    directory: Path,
    config: TrainingConfig,
    save_every: int,
    on_activity: ActivityCallback,
    on_progress: ProgressHandler,
) -> None:
    """`on_progress` receives the step, the total number of steps and the latest loss."""
    pairs = list(dict.fromkeys((record.goal, record.tactic) for record in records))
    run_identity = {"recipe": asdict(config), "data": hashlib.sha256(repr(pairs).encode()).hexdigest()}
    previous_manifest = manifest.read_manifest(directory / manifest.FILE_NAME)
    is_in_use = directory.exists() and (not directory.is_dir() or any(directory.iterdir()))
    if is_in_use and previous_manifest | run_identity != previous_manifest:
        raise ProverError(
            f"{directory} is neither empty nor a run with these traces and options. Name a new directory."
        )
    if previous_manifest.get("finished"):
        on_activity(f"{directory} is already trained.")
        return
    suppress_library_output()
    set_seed(config.seed)
    model, tokenizer = load_checkpoint(resolve_checkpoint(config.base), LoadOptions("cpu"))
    default_prompt = "goal" if model.config.is_encoder_decoder else "llmstep"
    prompt = default_prompt if config.prompt == "auto" else config.prompt
    prompt_format = PromptFormat.from_prompt(prompt)
    if prompt_format.chat or prompt_format.generates_proofs:
        raise ProverError("Traces contain single tactics. Choose goal, llmstep, bfs or a template with {goal}.")
    added_token_ids = _add_missing_characters(
        model, tokenizer, [prompt_format.template, *(text for pair in pairs for text in pair)]
    )
    examples = [
        example for pair in pairs if (example := _create_example(model, tokenizer, prompt_format, config, *pair))
    ]
    if not examples:
        raise ProverError("The traces contain no usable step. Trace more files, or raise --max-tactic-tokens.")
    on_activity(f"Training on {len(examples)} steps; {len(pairs) - len(examples)} exceed --max-tactic-tokens.")
    if config.lora:
        model = _add_adapter(model, added_token_ids)
    directory.mkdir(parents=True, exist_ok=True)
    manifest.write_manifest(directory, run_identity | {"prompt": prompt, "finished": False})
    if checkpoint := _find_last_checkpoint(directory):
        on_activity(f"Resuming from {checkpoint.name}.")
    trainer = _create_trainer(model, tokenizer, examples, directory, config, save_every)
    trainer.add_callback(_ProgressReporter(on_progress))
    trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    # The trainer sets `use_cache` to false, which would be saved.
    model.config.use_cache = True
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    manifest.write_manifest(directory, run_identity | {"prompt": prompt, "finished": True})
    for checkpoint in directory.glob(_CHECKPOINT_PATTERN):
        shutil.rmtree(checkpoint)


def _add_missing_characters(model: Any, tokenizer: Any, texts: Sequence[str]) -> list[int]:
    """Tokenizers for English, such as T5's, cannot encode `⊢` or a newline. Returns the ids of the added tokens."""

    def is_round_trippable(character: str) -> bool:
        text = f"a{character}b"
        tokens = tokenizer(text, add_special_tokens=False).input_ids
        return bool(tokenizer.decode(tokens, clean_up_tokenization_spaces=False).strip() == text)

    missing = [character for character in sorted(set("".join(texts))) if not is_round_trippable(character)]
    tokenizer.add_tokens([AddedToken(character, normalized=False) for character in missing])
    resize_embeddings(model, tokenizer)
    return list(tokenizer.convert_tokens_to_ids(missing))


def _create_example(
    model: Any, tokenizer: Any, prompt_format: PromptFormat, config: TrainingConfig, goal: str, tactic: str
) -> dict[str, list[int]] | None:
    target_ids = [*tokenizer(tactic, add_special_tokens=False).input_ids, tokenizer.eos_token_id]
    max_prompt_tokens = min(config.max_prompt_tokens, get_context_length(model) - len(target_ids))
    if len(target_ids) > config.max_tactic_tokens:
        return None

    def encode_input(model_input: ModelInput) -> list[int]:
        return list(tokenizer(prompt_format.render_text(model_input)).input_ids)

    prompt = encode_input(
        truncate_input(ModelInput(goal, ""), lambda model_input: len(encode_input(model_input)) <= max_prompt_tokens)
    )
    if model.config.is_encoder_decoder:
        return {"input_ids": prompt, "labels": target_ids}
    return {"input_ids": prompt + target_ids, "labels": [_IGNORED_LABEL] * len(prompt) + target_ids}


def _add_adapter(model: Any, added_token_ids: list[int]) -> Any:
    task = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    lora_config = LoraConfig(
        task_type=task,
        r=16,
        lora_alpha=32,
        target_modules="all-linear",
        trainable_token_indices=added_token_ids or None,
    )
    return get_peft_model(model, lora_config)


def _find_last_checkpoint(directory: Path) -> Path | None:
    """The trainer writes `trainer_state.json` last, so an interrupted save lacks it."""
    complete = [
        checkpoint for checkpoint in directory.glob(_CHECKPOINT_PATTERN) if (checkpoint / "trainer_state.json").exists()
    ]
    return max(complete, key=lambda checkpoint: int(checkpoint.name.rpartition("-")[2]), default=None)


def _create_trainer(
    model: Any, tokenizer: Any, examples: Any, directory: Path, config: TrainingConfig, save_every: int
) -> Any:
    arguments = TrainingArguments(
        output_dir=str(directory),
        num_train_epochs=config.epochs,
        max_steps=config.steps or -1,
        per_device_train_batch_size=config.batch_size,
        learning_rate=config.learning_rate,
        warmup_steps=0.05,
        bf16=config.bf16,
        use_cpu=LoadOptions.resolve_device("auto", False).device == "cpu",
        dataloader_pin_memory=torch.cuda.is_available(),
        seed=config.seed,
        logging_steps=10,
        save_steps=save_every,
        save_total_limit=2,
        report_to="none",
    )
    tokenizer.padding_side = "right"
    collator = DataCollatorForSeq2Seq(tokenizer, label_pad_token_id=_IGNORED_LABEL)
    trainer = Trainer(model=model, args=arguments, train_dataset=examples, data_collator=collator)
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    return trainer


class _ProgressReporter(TrainerCallback):
    def __init__(self, on_progress: ProgressHandler) -> None:
        self._on_progress = on_progress

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        loss = next((entry["loss"] for entry in reversed(state.log_history) if "loss" in entry), None)
        self._on_progress(state.global_step, state.max_steps, loss)
