"""A model behind an OpenAI-compatible endpoint."""

import logging
import math
import os
import re
from collections import Counter
from dataclasses import replace
from typing import Any

from prover.errors import ProverError
from prover.models.base import LATE_TIMEOUT_SECONDS, ModelProver
from prover.models.inference import Candidate, ModelError, RequestControl
from prover.models.prompts import PROMPT_FORMATS, ModelInput, PromptFormat, find_model_format
from prover.models.request_options import RequestOptions
lazy from prover.models.endpoint import Endpoint, NotFoundError, RequestRejectedError

_DEFAULT_MODEL = "default"
#: Without `base_url`, the provider and the model are those of LeanDojo-v2's `ExternalProver`.
HUGGING_FACE_URL = "https://router.huggingface.co/v1"
_HUGGING_FACE_MODEL = "deepseek-ai/DeepSeek-Prover-V2-671B:novita"
#: `organization/model`, with an optional `:provider`. `host/v1` is a URL that lacks its scheme.
_HUB_NAME = re.compile(r"[\w-]+/(?!v\d+$)[\w.-]+(:[\w-]+)?")
#: The default `timeout` lets a model that declares `max_new_tokens` generate them at this rate.
_MIN_TOKENS_PER_SECOND = 10
_EDITOR_REQUESTS_PER_HOUR = 100
#: The values of `finish_reason`, across servers, that mark an incomplete output.
_INCOMPLETE_REASONS = ("length", "content_filter", "abort", "error", "repetition")

logger = logging.getLogger(__name__)


class ExternalProver(ModelProver):
    """`docs/models.md` explains the arguments."""

    def __init__(
        self,
        base_url: str | None = None,
        model: str = _DEFAULT_MODEL,
        *,
        model_name: str | None = None,
        prompt: str = "auto",
        chat: bool = False,
        system: str | None = None,
        api_key_env: str | None = None,
        candidates: int | None = None,
        temperature: float = 0.7,
        max_prompt_characters: int = 12_000,
        max_new_tokens: int | None = None,
        timeout: float | None = None,
        concurrency: int = 2,
        repairs: int = 2,
        max_requests: int = 16,
        max_requests_per_hour: int | None = None,
        alone: bool = False,
        late_timeout: float = LATE_TIMEOUT_SECONDS,
    ) -> None:
        super().__init__(
            alone=alone, max_requests=max_requests, repairs=repairs, late_timeout=late_timeout, concurrency=concurrency
        )
        model = model_name or model
        if base_url is None or (model == _DEFAULT_MODEL and _HUB_NAME.fullmatch(base_url)):
            model = base_url or _HUGGING_FACE_MODEL if model == _DEFAULT_MODEL else model
            base_url, api_key_env = HUGGING_FACE_URL, api_key_env or "HF_TOKEN"
            if not os.environ.get(api_key_env, "").strip():
                raise ProverError(
                    f"Give `base_url`, or set {api_key_env} to send goals to Hugging Face's inference providers."
                )
        prompt_format = (
            find_model_format(model) or PROMPT_FORMATS["chat"]
            if prompt == "auto"
            else PromptFormat.from_prompt(prompt, chat)
        ).with_system(system)
        if timeout is None:
            timeout = max(60, (prompt_format.max_new_tokens or 0) / _MIN_TOKENS_PER_SECOND)
        if min(concurrency, timeout, max_prompt_characters, 1 if candidates is None else candidates) <= 0:
            raise ProverError("`candidates`, `concurrency`, `timeout` and `max_prompt_characters` must be positive.")
        self._endpoint = Endpoint(base_url, api_key_env or "LSP_PROVER_API_KEY", timeout)
        self.is_local, self._max_requests_per_hour = self._endpoint.is_local, max_requests_per_hour
        self._options = RequestOptions(
            prompt_format,
            model,
            candidates or (1 if prompt_format.chat else 4),
            temperature,
            max_prompt_characters=max_prompt_characters,
            max_new_tokens=max_new_tokens
            or prompt_format.max_new_tokens
            or (4096 if prompt_format.chat or prompt_format.generates_proofs else 64),
        )
        self._has_warned = False

    def load_model(self) -> PromptFormat:
        default_limit = _EDITOR_REQUESTS_PER_HOUR if self.is_in_editor and self._endpoint.may_charge else math.inf
        self._endpoint.max_requests_per_hour = (
            default_limit if self._max_requests_per_hour is None else self._max_requests_per_hour
        )
        return self._options.prompt_format

    def generate_candidates(self, model_input: ModelInput, control: RequestControl) -> list[Candidate]:
        reply, parse_reply = self._request_completion(model_input, control), self._options.prompt_format.parse_reply
        try:
            choices = [(_get_choice_text(choice), choice.get("finish_reason")) for choice in reply["choices"]]
        except KeyError, TypeError, AttributeError:
            raise ModelError(f"The endpoint's reply is not in OpenAI's format. {self._endpoint.url_hint}") from None
        vote_counts = Counter(
            text
            for output, finish_reason in choices
            for text in parse_reply(output, is_complete=finish_reason not in _INCOMPLETE_REASONS)
        )
        if not vote_counts and not self._has_warned and any(finish_reason == "length" for _, finish_reason in choices):
            self._has_warned = True
            logger.warning(
                "The model reached its token limit with no usable output. Raise `max_new_tokens`, "
                "or the server's context length."
            )
        return [Candidate(text, count) for text, count in vote_counts.items()]

    def _request_completion(self, model_input: ModelInput, control: RequestControl) -> Any:
        """Retries a rejected request with adapted options, which later requests keep."""
        options, is_single, is_guessed = self._options, False, False
        body = options.create_body(model_input)
        while True:
            try:
                reply = self._endpoint.post_json(options.path, body, control)
            except (NotFoundError, RequestRejectedError) as error:
                if isinstance(error, NotFoundError):
                    self._options = options = replace(options, model=self._select_model(options.model, error))
                elif adapted := options.adapt_to_error(model_input, error.reason):
                    # The prompt may still be too long, which can abort llama.cpp if `n` > 1.
                    is_single |= adapted.max_prompt_characters < options.max_prompt_characters
                    self._options = options = adapted
                else:
                    # Some servers reject `n` > 1, each with a different message.
                    is_single = is_guessed = True
                rejected_body = body
                body = (replace(options, candidate_count=1) if is_single else options).create_body(model_input)
                if body == rejected_body or not control.try_consume():
                    raise
            else:
                if is_guessed:
                    self._options = replace(options, candidate_count=1)
                return reply

    def _select_model(self, model: str, error: ModelError) -> str:
        """Returns the server's only model if `model` is the default. Otherwise it raises."""
        served_models = self._endpoint.list_models()
        if model == _DEFAULT_MODEL and len(served_models) == 1:
            return served_models[0]
        if served_models and model not in served_models:
            raise ModelError(
                f"{error}. Set `model` to one that it serves, such as {repr(served_models[:8])[1:-1][:300]}."
            )
        raise error if served_models else ModelError(f"{error}. {self._endpoint.url_hint}")


def _get_choice_text(choice: Any) -> str:
    if "message" not in choice:
        text = choice["text"]
    elif not (text := choice["message"].get("content")) and choice.get("finish_reason") == "stop":
        # If the model omits `</think>`, vLLM returns its whole output as reasoning.
        reasoning = choice["message"].get("reasoning") or choice["message"].get("reasoning_content") or ""
        text = reasoning if "```" in reasoning else ""
    return text if isinstance(text, str) else ""
