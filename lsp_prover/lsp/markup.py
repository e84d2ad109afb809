"""The two formats that a hover can have."""

import re
import textwrap


class PlainText:
    def escape_text(self, text: str) -> str:
        return text

    def format_strong(self, text: str) -> str:
        return text

    def format_code(self, text: str) -> str:
        return textwrap.indent(text, "  ")


class Markdown(PlainText):
    def escape_text(self, text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>&#|~$!]", r"\\\g<0>", text)

    def format_strong(self, text: str) -> str:
        return f"**{self.escape_text(text)}**"

    def format_code(self, text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}lean\n{text}\n{fence}"
