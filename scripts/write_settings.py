"""Writes the `Settings` class into the extension's manifest and the table of `docs/settings.md`."""

import json
import re
from pathlib import Path
from typing import Any

from lsp_prover.settings import PROJECT_KEYS, Settings

ROOT = Path(__file__).parent.parent
MANIFEST, PAGE = ROOT / "vscode-extension" / "package.json", ROOT / "docs" / "settings.md"
#: What a workspace's `.vscode/settings.json` may set. Any other setting, and so any new one, is the user's alone.
WORKSPACE_KEYS = (*PROJECT_KEYS, "automatic", "lens", "workers", "memory", "storeProofs")
_PATH = "lspProver.path"


def build_schemas() -> dict[str, dict[str, Any]]:
    defaults = Settings().model_dump(mode="json", by_alias=True)
    properties = Settings.model_json_schema()["properties"]
    return {name: {**schema, "default": defaults[name]} for name, schema in properties.items()}


def render_manifest() -> str:
    package = json.loads(MANIFEST.read_text(encoding="utf-8"))
    configuration = package["contributes"]["configuration"]
    properties = {}
    for name, schema in build_schemas().items():
        schema.pop("title", None)
        schema["markdownDescription"] = schema.pop("description")
        properties[f"lspProver.{name}"] = {**schema, "scope": "window" if name in WORKSPACE_KEYS else "machine"}
    configuration["properties"] = {**properties, _PATH: configuration["properties"][_PATH]}
    return json.dumps(package, indent=2, ensure_ascii=False) + "\n"


def render_page() -> str:
    rows = ["| Setting | Default | In `lsp-prover.toml` | Meaning |", "|---|---|---|---|"]
    for name, schema in build_schemas().items():
        default, shared = json.dumps(schema["default"]), "yes" if name in PROJECT_KEYS else "no"
        rows.append(f"| `{name}` | `{default}` | {shared} | {schema['description']} |")
    table = "\n".join(rows) + "\n"
    return re.sub(r"\| Setting \|.*\n(\|.*\n)*", lambda _: table, PAGE.read_text(encoding="utf-8"), count=1)


if __name__ == "__main__":
    MANIFEST.write_text(render_manifest(), encoding="utf-8")
    PAGE.write_text(render_page(), encoding="utf-8")
