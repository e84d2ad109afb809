"""The request options that a server accepts. Servers report their differences only in error messages."""

import re
from dataclasses import dataclass, replace
from typing import Any

from prover.models.prompts import ModelInput, PromptFormat
from prover.models.truncation import truncate_input

_UNSUPPORTED = re.compile(r"unsupported|not support", re.IGNORECASE)
_CONTEXT_OVERFLOW = re.compile(r"context (length|size|window)|maximum model length")
#: `max_tokens` is too high for any prompt.
_MAX_TOKENS_TOO_HIGH = re.compile(r"max_(completion_)?tokens(=\d+ cannot be greater| is too large)")
#: The server counts `max_tokens` toward the context length, so lowering it is an alternative to a shorter prompt.
_MAX_TOKENS_COUNTED = re.compile(r"(in|for) the completion|requested \d+ output tokens|tokens' is too large")
_MIN_NEW_TOKENS, _MIN_PROMPT_CHARACTERS = 64, 256
#: An estimate, which is low because of Lean's many symbols.
_CHARACTERS_PER_TOKEN = 2


@dataclass(frozen=True)
class RequestOptions:
    prompt_format: PromptFormat
    model: str
    candidate_count: int
    temperature: float | None
    max_prompt_characters: int
    max_new_tokens: int
    #: Ollama ignores `max_completion_tokens`, and would then generate without a limit.
    tokens_field: str = "max_tokens"

    @property
    def path(self) -> str:
        return "chat/completions" if self.prompt_format.chat else "completions"

    def create_body(self, model_input: ModelInput) -> dict[str, Any]:
        model_input = self._truncate_input(model_input)
        body: dict[str, Any] = {"model": self.model, self.tokens_field: self.max_new_tokens}
        if self.temperature is not None:
            body["temperature"] = self.temperature
        # At temperature 0 all candidates are equal, and vLLM rejects `n` > 1.
        if self.candidate_count > 1 and self.temperature != 0:
            body["n"] = self.candidate_count
        if self.prompt_format.chat:
            return body | {"messages": self.prompt_format.render_messages(model_input)}
        return body | {"prompt": self.prompt_format.render_text(model_input)}

    def adapt_to_error(self, model_input: ModelInput, error_message: str) -> RequestOptions | None:
        """The options that avoid `error_message` for `model_input`, or `None` if the message is unknown."""
        if _UNSUPPORTED.search(error_message) and "max_completion_tokens" in error_message:
            return replace(self, tokens_field="max_completion_tokens")
        if _UNSUPPORTED.search(error_message) and "temperature" in error_message:
            return replace(self, temperature=None)
        if "number of slots" in error_message:
            return replace(self, candidate_count=max(1, self.candidate_count // 2))
        prompt_length = self._count_characters(self._truncate_input(model_input))
        is_output_larger = self.max_new_tokens > max(_MIN_NEW_TOKENS, prompt_length // _CHARACTERS_PER_TOKEN)
        is_output_counted = _MAX_TOKENS_COUNTED.search(error_message)
        if _MAX_TOKENS_TOO_HIGH.search(error_message) or (is_output_counted and is_output_larger):
            limit = max(_MIN_NEW_TOKENS, self.max_new_tokens // 2)
            return replace(self, max_new_tokens=min(self.max_new_tokens, limit))
        if _CONTEXT_OVERFLOW.search(error_message):
            limit = max(_MIN_PROMPT_CHARACTERS, prompt_length // 2)
            return replace(self, max_prompt_characters=min(self.max_prompt_characters, limit))
        return None

    def _truncate_input(self, model_input: ModelInput) -> ModelInput:
        return truncate_input(
            model_input, lambda truncated: self._count_characters(truncated) <= self.max_prompt_characters
        )

    def _count_characters(self, model_input: ModelInput) -> int:
        return sum(len(message["content"]) for message in self.prompt_format.render_messages(model_input))
