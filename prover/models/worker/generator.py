"""Generates the ranked candidates for a goal in one batch."""

from typing import Any

import torch

from prover.errors import ProverError
from prover.models.prompts import ModelInput, PromptFormat
from prover.models.truncation import truncate_input
from prover.models.worker.checkpoint import LoadOptions, get_context_length, infer_prompt_format, load_checkpoint


class Generator:
    def __init__(
        self,
        load_options: LoadOptions,
        name: str,
        use_lora: bool = False,
        prompt_format: PromptFormat | None = None,
        candidates: int | None = None,
        max_prompt_tokens: int | None = None,
        max_new_tokens: int | None = None,
        system: str | None = None,
    ) -> None:
        self.model, self.tokenizer = load_checkpoint(name, load_options, use_lora=use_lora)
        self.prompt_format = (prompt_format or infer_prompt_format(name, self.model, self.tokenizer)).with_system(
            system
        )
        if self.prompt_format.chat and not self.tokenizer.chat_template:
            raise ProverError(f"`{name}` has no chat template. Choose another `prompt`.")
        self._is_causal = not self.model.config.is_encoder_decoder
        self._has_long_output = self.prompt_format.chat or self.prompt_format.generates_proofs
        max_context_tokens = get_context_length(self.model)
        self.candidate_count = candidates or (1 if self._has_long_output else 16)
        prompt_limit = (
            max_prompt_tokens or self.prompt_format.max_prompt_tokens or (4096 if self._has_long_output else 512)
        )
        output_limit = max_new_tokens or self.prompt_format.max_new_tokens or (2048 if self._has_long_output else 64)
        # If both do not fit in the context, the prompt keeps up to half of it.
        self.max_new_tokens = min(output_limit, max(max_context_tokens // 2, max_context_tokens - prompt_limit))
        self._max_prompt_tokens = min(prompt_limit, max_context_tokens - self.max_new_tokens * self._is_causal)
        eos_ids = self.model.generation_config.eos_token_id
        self._eos_ids = sorted(
            {self.tokenizer.eos_token_id, *(eos_ids if isinstance(eos_ids, list) else [eos_ids])} - {None}
        )

    def encode_prompt(self, model_input: ModelInput) -> list[int]:
        return self._encode_input(
            truncate_input(model_input, lambda truncated: len(self._encode_input(truncated)) <= self._max_prompt_tokens)
        )

    @torch.inference_mode()
    def generate_candidates(self, model_input: ModelInput) -> list[tuple[str, float]]:
        """Tactics use beam search, and are scored by log probability. Proofs and chat replies are sampled."""
        prompt = torch.tensor([self.encode_prompt(model_input)], device=self.model.device)
        if self._has_long_output:
            options = {"do_sample": self.candidate_count > 1, "num_beams": 1}
        else:
            options = {"do_sample": False, "num_beams": self.candidate_count, "output_scores": True}
            options |= {"length_penalty": 0} if self.candidate_count > 1 else {}
        output = self.model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            num_return_sequences=self.candidate_count,
            max_new_tokens=self.max_new_tokens,
            eos_token_id=self._eos_ids,
            pad_token_id=self.tokenizer.pad_token_id,
            return_dict_in_generate=True,
            **options,
            **self._prefill_cache(prompt),
        )
        scores = getattr(output, "sequences_scores", None)
        replies = output.sequences[:, prompt.shape[1] if self._is_causal else 1 :].tolist()
        return [
            (text, 0.0 if scores is None else float(scores[row]))
            for row, tokens in enumerate(replies)
            for text in self.decode_candidates(tokens)
        ]

    def decode_candidates(self, tokens: list[int]) -> list[str]:
        end = next((index for index, token in enumerate(tokens) if token in self._eos_ids), None)
        reply = self.tokenizer.decode(tokens[:end], skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return self.prompt_format.parse_reply(reply, is_complete=end is not None)

    def _prefill_cache(self, prompt: Any) -> dict[str, Any]:
        """`generate` would process the prompt once per candidate, which dominates its time on a CPU."""
        if not self._is_causal or self.candidate_count == 1 or prompt.shape[1] < 2:
            return {}
        cache: Any = self.model.base_model(input_ids=prompt[:, :-1], use_cache=True).get("cache")
        if not hasattr(cache, "batch_repeat_interleave"):
            return {}
        cache.batch_repeat_interleave(self.candidate_count)
        return {"cache": cache}

    def _encode_input(self, model_input: ModelInput) -> list[int]:
        if not self.prompt_format.chat:
            return list(self.tokenizer(self.prompt_format.render_text(model_input)).input_ids)
        messages = self.prompt_format.render_messages(model_input)
        text = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return list(self.tokenizer(text, add_special_tokens=False).input_ids)
