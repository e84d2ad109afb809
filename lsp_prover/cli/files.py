"""Reading a file, showing a change to it, and making that change."""

import contextlib
import difflib
import errno
import io
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from prover import ProverError
from prover.escaping import escape_line
from prover.text import MAX_CHARACTERS

#: A character has at most four bytes.
_MAX_BYTES = 4 * MAX_CHARACTERS


def read_text(path: Path, stream: BinaryIO | None = None) -> str:
    """Reads `stream` instead of the file, if it is given."""
    try:
        with contextlib.nullcontext(stream) if stream else path.open("rb") as opened:
            content = opened.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ProverError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
        return content.decode()
    except OSError as error:
        raise ProverError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ProverError(f"{path} is not UTF-8, which Lean requires (byte {error.start}). Save it as UTF-8.") from None


def create_diff(path: Path, old: str, new: str) -> bytes:
    """A unified diff that `patch -p0` applies."""
    name = os.fsencode(path)
    if escape_line(str(path)) != str(path) or name.startswith(b'"'):
        name = b'"%s"' % re.sub(rb"[^ !$-9;-\[\]-~]", lambda match: b"\\%03o" % match[0][0], name)
    elif b" " in name:
        # A tab ends the name, so that it may contain spaces.
        name += b"\t"
    before, after = (io.BytesIO(text.encode()).readlines() for text in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def replace_text(path: Path, old: str, new: str) -> None:
    """Writes through a symbolic link, if the file still contains `old`. Keeps its owner, mode and attributes."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".lsp-prover-") as directory:
            temporary = Path(directory) / target.name
            with temporary.open("wb") as stream:
                stream.write(new.encode())
                stream.flush()
                os.fsync(stream.fileno())
            can_rename = _copy_metadata(target, temporary)
            if not os.access(target, os.W_OK):
                raise ProverError(f"{path} is read-only, and was not written.")
            if target.read_bytes() != old.encode():
                raise ProverError(f"{path} changed while its holes were searched, and was not written. Run again.")
            if can_rename:
                temporary.replace(target)
                return
        _overwrite_file(target, old, new)
    except OSError as error:
        raise ProverError(f"{path} cannot be written, and is unchanged: {error.strerror}.") from None


def _copy_metadata(original: Path, temporary: Path) -> bool:
    """Whether `temporary` can replace `original`: not if that would change the owner, or break a hard link."""
    status = original.stat()
    with contextlib.suppress(AttributeError, OSError):
        os.chown(temporary, status.st_uid, status.st_gid)
    shutil.copystat(original, temporary)
    temporary.touch()
    return status.st_nlink == 1 and (temporary.stat().st_uid, temporary.stat().st_gid) == (status.st_uid, status.st_gid)


def _overwrite_file(file: Path, old: str, new: str) -> None:
    """Not atomic. The temporary file has shown that there is enough space, and a failed write restores `old`."""
    with file.open("r+b", buffering=0) as stream:
        is_written = False
        try:
            is_written = stream.write(new.encode()) == len(new.encode())
        finally:
            if not is_written:
                stream.seek(0)
                stream.write(old.encode())
            stream.truncate()
    if not is_written:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
