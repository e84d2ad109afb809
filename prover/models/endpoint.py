"""An HTTP client for an OpenAI-compatible server. It redacts the API key from every reply and error."""

import asyncio
import ipaddress
import json
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError
from prover.models.inference import ModelError, RequestControl

_MAX_ATTEMPTS = 3
#: If the server requires a longer delay, requests fail without being sent until it has passed.
_MAX_RETRY_DELAY_SECONDS = 30.0
_QUOTA_DELAY_SECONDS, _LOADING_POLL_SECONDS = 300.0, 0.5
_MAX_REPLY_BYTES = 4 * 2**20
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class RequestRejectedError(ModelError):
    """The server answered 400 or 422."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        #: The server's error message.
        self.reason = reason


class NotFoundError(ModelError):
    """The server has no such path, or no such model."""


class Endpoint:
    def __init__(self, base_url: str, key_variable: str, timeout: float) -> None:
        try:
            url = httpx.URL(base_url.rstrip("/") + "/")
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise ProverError(
                f"`base_url` must be like http://localhost:8080/v1. A key goes in the variable {key_variable}."
            )
        self._key_variable, self._timeout_seconds = key_variable, timeout
        # Goals for a local server must not go through a proxy.
        self.is_local = _is_local_host(url.host)
        self._url = url
        self.may_charge = bool(self._read_key()) or not self.is_local
        self.max_requests_per_hour = math.inf
        self._request_times: deque[float] = deque()
        self._lock = threading.Lock()
        try:
            self._tls = httpx.create_ssl_context(trust_env=not self.is_local)
            self._create_client()
        except ImportError, ValueError, OSError, httpx.InvalidURL:
            # The error may quote a proxy's password.
            raise ProverError(
                "The environment's proxy or certificates cannot be used. Check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and "
                "SSL_CERT_FILE. A SOCKS proxy needs the package `socksio`."
            ) from None
        #: Appended to the error if a response does not come from the API.
        self.url_hint = "Check `base_url`" + ("." if url.path.endswith("/v1/") else ", which usually ends in /v1.")
        self._retry_time, self._retry_reason = 0.0, ""

    def post_json(self, path: str, body: dict[str, Any], control: RequestControl) -> Any:
        request_url = f"{self._url}{path}"
        for attempt in range(_MAX_ATTEMPTS):
            if (wait_seconds := self._retry_time - time.monotonic()) > _MAX_RETRY_DELAY_SECONDS:
                raise ModelError(f"{self._retry_reason}. Requests are paused until its retry delay has passed.")
            if attempt and not control.try_consume():
                break
            if control.cancellation.wait(max(0, wait_seconds)):
                raise Interrupted
            self._count_request()
            response, reply = self._post_when_loaded(path, body, control.cancellation)
            status, reason = response.status_code, _get_error_message(reply)
            error_message = f"{request_url} answered {status}: {reason[:300]!r}"
            if status not in _TRANSIENT_STATUSES:
                break
            delay_seconds = (
                _QUOTA_DELAY_SECONDS if "insufficient_quota" in str(reply) else _parse_retry_after(response.headers)
            )
            retry_time = time.monotonic() + (0.5 * 2**attempt if delay_seconds is None else delay_seconds)
            if retry_time > self._retry_time:
                self._retry_time, self._retry_reason = retry_time, error_message
        if status in (401, 403):
            # Servers quote part of the key here.
            permission_hint = " that may use this model" if status == 403 else ""
            raise ModelError(
                f"{request_url} answered {status}. Set {self._key_variable} to a valid key{permission_hint}."
            )
        if status in (400, 422):
            raise RequestRejectedError(error_message, reason)
        if status == 404:
            raise NotFoundError(error_message)
        if 300 <= status < 400:
            raise ModelError(f"{request_url} answered {status}, and redirects are not followed. {self.url_hint}")
        if not response.is_success or (isinstance(reply, dict) and reply.get("error") and not reply.get("choices")):
            raise ModelError(error_message)
        if isinstance(reply, str):
            raise ModelError(f"{request_url} did not answer in JSON. {self.url_hint}")
        return reply

    def list_models(self) -> list[str]:
        """Empty if the server does not list its models."""
        try:
            return [
                str(model["id"]) for model in self._send_request("GET", "models", None, CancellationToken())[1]["data"]
            ]
        except ModelError, KeyError, TypeError:
            return []

    def _post_when_loaded(
        self, path: str, body: dict[str, Any], cancellation: CancellationToken
    ) -> tuple[httpx.Response, Any]:
        """llama.cpp accepts connections before its model is loaded. Polling it does not count as a retry."""
        deadline = time.monotonic() + self._timeout_seconds - _LOADING_POLL_SECONDS
        while True:
            response, reply = self._send_request("POST", path, body, cancellation)
            if (response.status_code, _get_error_message(reply)) != (503, "Loading model"):
                return response, reply
            if time.monotonic() > deadline:
                raise ModelError(f"{self._url} is still loading its model after {self._timeout_seconds:g} s.")
            time.sleep(_LOADING_POLL_SECONDS)

    def _count_request(self) -> None:
        with self._lock:
            now = time.monotonic()
            while self._request_times and now - self._request_times[0] > 3600:
                self._request_times.popleft()
            if len(self._request_times) >= self.max_requests_per_hour:
                raise ModelError(
                    f"{self._url} has reached the limit of {self.max_requests_per_hour} requests per hour. "
                    "Wait, or raise `max_requests_per_hour`."
                )
            self._request_times.append(now)

    def _read_key(self) -> str:
        key = os.environ.get(self._key_variable, "").strip()
        # A name under `.localhost` may be resolved by the network's DNS server.
        if key and self._url.scheme == "http" and not (self.is_local and ".localhost" not in self._url.host):
            raise ModelError(
                f"The key in {self._key_variable} would go to {self._url.host} in clear text. "
                "Use an https: `base_url` or a tunnel to localhost, or unset the variable."
            )
        return key

    def _create_client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(base_url=self._url, timeout=None, verify=self._tls, trust_env=not self.is_local)

    def _send_request(
        self, method: str, path: str, body: dict[str, Any] | None, cancellation: CancellationToken
    ) -> tuple[httpx.Response, Any]:
        """Returns the response with its JSON or text. `cancellation` closes the connection, which stops generation."""
        key = self._read_key()
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"The key in {self._key_variable} must consist of printable ASCII characters.")
        request_url, headers = f"{self._url}{path}", {"Authorization": f"Bearer {key}"} if key else {}
        received = bytearray()

        async def receive_response() -> httpx.Response:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._create_client() as client,
                client.stream(method, path, json=body, headers=headers) as response,
            ):
                async for chunk in response.aiter_bytes():
                    received.extend(chunk)
                    if len(received) > _MAX_REPLY_BYTES:
                        raise ModelError(f"{request_url} sent more than {_MAX_REPLY_BYTES >> 20} MB in one reply.")
            return response

        def cancel_task() -> None:
            with suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)

        try:
            with asyncio.Runner() as runner:
                task = runner.get_loop().create_task(receive_response())
                with cancellation.on_cancel(cancel_task):
                    response = runner.get_loop().run_until_complete(task)
        except asyncio.CancelledError:
            raise Interrupted from None
        except TimeoutError:
            raise ModelError(f"{request_url} did not answer in {self._timeout_seconds:g} s. Raise `timeout`.") from None
        except httpx.HTTPError as error:
            raise ModelError(f"{request_url} cannot be reached: {_redact_text(key, str(error))}") from None
        text = received.decode(errors="replace")
        try:
            return response, _redact_json(json.loads(text), key)
        except ValueError, RecursionError:
            return response, _redact_text(key, text)


def _is_local_host(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.removesuffix(".").rpartition(".")[2] == "localhost"
    # vLLM prints 0.0.0.0 as its address.
    return address.is_loopback or address.is_unspecified


def _get_error_message(reply: Any) -> str:
    """Servers put the message in `error.message`, `error`, `message` or `detail`."""
    for field in ("error", "message", "detail"):
        if isinstance(reply, dict) and reply.get(field):
            reply = reply[field]
    return str(reply)


def _redact_text(key: str, text: str) -> str:
    # Local servers accept any key, such as `x`, which also occurs in proofs.
    return text.replace(key, "[key]") if len(key) >= 8 else text


def _redact_json(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {_redact_text(key, name): _redact_json(part, key) for name, part in value.items()}
    if isinstance(value, list):
        return [_redact_json(part, key) for part in value]
    return _redact_text(key, value) if isinstance(value, str) else value


def _parse_retry_after(headers: httpx.Headers) -> float | None:
    """Seconds, from OpenAI's milliseconds, or from the standard header's number or date."""
    parsers: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("Retry-After", float),
        ("Retry-After", _get_seconds_until),
    ]
    for name, parse in parsers:
        with suppress(ValueError, OverflowError):
            if math.isfinite(seconds := parse(headers.get(name, ""))):
                return max(0, seconds)
    return None


def _get_seconds_until(date: str) -> float:
    timestamp = parsedate_to_datetime(date)
    # One of HTTP's three date formats has no time zone.
    return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp() - time.time()
