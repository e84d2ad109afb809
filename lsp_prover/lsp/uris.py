"""The file that a URI names. One file has many URIs: escapes and the case of a drive letter are the sender's choice."""

import re
from pathlib import Path

from pygls.uris import to_fs_path


def get_path(uri: str) -> Path | None:
    try:
        # pygls takes every authority for another machine.
        path = to_fs_path(re.sub(r"(?i)^file://localhost/", "file:///", uri))
    except ValueError:
        return None
    return Path(path) if path and "\0" not in path else None


def get_file_key(uri: str) -> Path | str:
    return get_path(uri) or uri
