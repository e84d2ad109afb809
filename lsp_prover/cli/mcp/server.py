"""The handlers of `tools/list` and `tools/call`, with progress and cancellation."""

import functools
import itertools
import time
from importlib.metadata import version
from typing import Any

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import ValidationError

from lsp_prover.cli.mcp.content import create_compact_records, format_report
from lsp_prover.cli.mcp.tools import TOOLS, EditArguments, Tool, ToolRunner
from lsp_prover.settings import format_validation_error
from prover.session import CancellationToken

#: The interval at which a changed message is sent, and an unchanged one, which resets a client's timeout.
_PROGRESS_SECONDS, _KEEP_ALIVE_SECONDS = 0.25, 5.0
_INSTRUCTIONS = (
    "Write a Lean 4 proof as a sketch with `sorry` in each step, and call prove_holes. "
    "Split the steps that stay open into smaller ones, and call it again."
)
_RECORD_SCHEMA = {
    "type": "object",
    "properties": {"file": {"type": "string"}, "status": {"type": "string"}, "message": {"type": "string"}},
    "required": ["file", "status", "message"],
}


class _Progress:
    """A worker thread sets the message, and the event loop sends it."""

    def __init__(self) -> None:
        self._message = "Starting"

    def show_progress(self, activity: str, done_count: int = 0, hole_count: int = 0) -> None:
        self._message = activity or f"Searched {done_count} of {hole_count} holes"

    async def send_progress(self, context: ServerRequestContext[Any]) -> None:
        sent_message, sent_time = "", 0.0
        # The protocol requires an increasing number, and the number of holes is not known at first.
        numbers = itertools.count(1)
        while True:
            if self._message != sent_message or time.monotonic() - sent_time > _KEEP_ALIVE_SECONDS:
                sent_message, sent_time = self._message, time.monotonic()
                await context.session.report_progress(next(numbers), message=sent_message)
            await anyio.sleep(_PROGRESS_SECONDS)


def create_server(runner: ToolRunner) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe_tool(name, tool) for name, tool in TOOLS.items()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (tool := TOOLS.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name!r}. Use one of {', '.join(TOOLS)}.")
        try:
            arguments = tool.arguments.model_validate(params.arguments or {})
        except ValidationError as error:
            message = format_validation_error(error, "the arguments")
            return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
        cancellation, progress = CancellationToken(), _Progress()
        run = functools.partial(runner.run_tool, tool, arguments, cancellation, progress.show_progress)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(progress.send_progress, context)
            try:
                report = await anyio.to_thread.run_sync(run, abandon_on_cancel=True)
            finally:
                cancellation.set()
                tasks.cancel_scope.cancel()
        return types.CallToolResult(
            content=[types.TextContent(text=format_report(report) or tool.empty_text)],
            structured_content={tool.result_key: create_compact_records(report)},
            is_error=report.error is not None,
        )

    return Server(
        "lsp-prover",
        version=version("lsp-prover"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _describe_tool(name: str, tool: Tool) -> types.Tool:
    schema = tool.arguments.model_json_schema()
    # Every token of a schema is in each of the agent's prompts.
    for entry in schema["properties"].values():
        entry |= entry.pop("anyOf", [{}])[0]
        for key in ("title", "default", "pattern", "maxLength"):
            entry.pop(key, None)
    del schema["title"]
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=schema,
        output_schema={
            "type": "object",
            "properties": {tool.result_key: {"type": "array", "items": _RECORD_SCHEMA}},
            "required": [tool.result_key],
        },
        annotations=types.ToolAnnotations(read_only_hint=tool.arguments is not EditArguments, open_world_hint=False),
    )
