"""Makes names and messages inert for a terminal, a CI log and XML."""

import re

#: Control characters, line separators, bidirectional overrides, surrogates and XML's non-characters.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
#: GitHub runs a line that starts with `::`, or contains `##[`, as a workflow command.
_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|(#)#(?=\[)")


def escape_controls(text: str, keep: str = "") -> str:
    """Writes each control character, other than those in `keep`, as a Python escape."""
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def escape_line(text: str) -> str:
    return _WORKFLOW_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):x}", escape_controls(text))


def escape_message(text: str) -> str:
    """Marks the continuation lines, so that none can pass for a message of its own."""
    return "\n  | ".join(map(escape_line, text.replace("\r\n", "\n").split("\n")))
