"""Serves the tools on standard input and output, or over HTTP on the loopback interface."""

import os
import secrets
import signal
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

import anyio
import psutil
import uvicorn
from mcp.server import Server
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import AccessToken
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.middleware.authentication import AuthenticationMiddleware

from lsp_prover.cli.mcp.server import create_server
from lsp_prover.cli.mcp.tools import ToolRunner
from lsp_prover.settings import Settings
from prover import ProverError
from prover.lean.processes import kill_descendants
from prover.text import MAX_CHARACTERS

TOKEN_VARIABLE = "LSP_PROVER_TOKEN"
_MIN_TOKEN_LENGTH = 16
_HOST = "127.0.0.1"
#: JSON may write a character as two `\uXXXX` escapes, but source text has few such characters.
_MAX_BODY_BYTES = 6 * MAX_CHARACTERS


class _TokenVerifier:
    def __init__(self, token: str) -> None:
        self._token = token.encode()

    async def verify_token(self, token: str) -> AccessToken | None:
        is_valid = secrets.compare_digest(token.encode(), self._token)
        return AccessToken(token=token, client_id="local", scopes=[]) if is_valid else None


def run_server(project: Path | None, overrides: dict[str, Any], port: int | None) -> NoReturn:
    """The exit status is 2 if it cannot start, and otherwise 0."""
    # Lean inherits the environment, and runs the code of the files that it reads.
    token = os.environ.pop(TOKEN_VARIABLE, None)
    try:
        runner = ToolRunner(project, Settings.parse_values(overrides, "the options"))
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: _exit_immediately(runner))
        if port is None:
            anyio.run(_serve_stdio, create_server(runner))
        else:
            _serve_http(create_server(runner), port, token)
    except ProverError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    _exit_immediately(runner)


def _exit_immediately(runner: ToolRunner) -> NoReturn:
    """An orderly exit would wait for the threads that read standard input or wait for Lake."""
    runner.close()
    kill_descendants(psutil.Process())
    os._exit(0)


async def _serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options())


def _serve_http(server: Server[Any], port: int, given_token: str | None) -> None:
    token = secrets.token_urlsafe(32) if given_token is None else given_token
    if len(token) < _MIN_TOKEN_LENGTH or not all("!" <= character <= "~" for character in token):
        raise ProverError(
            f"Set {TOKEN_VARIABLE} to at least {_MIN_TOKEN_LENGTH} visible ASCII characters, or unset it."
        )
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise ProverError(f"Port {port} cannot be used: {error.strerror}. Give --http another port, or 0.") from None
    hosts = [f"{name}:{listener.getsockname()[1]}" for name in (_HOST, "localhost")]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts])
    verifier = _TokenVerifier(token)
    # `token_verifier` makes the route require a user, and the middleware authenticates one. There is no OAuth.
    app = server.streamable_http_app(
        transport_security=security, token_verifier=verifier, max_request_body_size=_MAX_BODY_BYTES
    )
    app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(verifier))
    print(f"URL: http://{hosts[0]}/mcp", *[f"Token: {token}"] * (given_token is None), sep="\n", flush=True)
    config = uvicorn.Config(app, log_config=None, access_log=False, proxy_headers=False, timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
