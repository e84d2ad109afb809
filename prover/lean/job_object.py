"""Windows has no process groups. A job object kills its processes, and their descendants, when its handle closes."""

import functools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
lazy import ctypes

#: `JOBOBJECT_EXTENDED_LIMIT_INFORMATION`, whose third field is `LimitFlags`, and its information class.
_LIMITS, _LIMITS_CLASS = struct.Struct("@qqINNINII6Q4N"), 9
_KILL_ON_JOB_CLOSE = 0x2000
#: `PROCESS_SET_QUOTA | PROCESS_TERMINATE`.
_PROCESS_ACCESS = 0x0101


@contextmanager
def open_job_object(pid: int) -> Iterator[None]:
    """The process tree is killed at the end of the block, or when this process exits. A failed call kills nothing."""
    kernel32 = _load_kernel32()
    job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
    kernel32.SetInformationJobObject(
        job, _LIMITS_CLASS, _LIMITS.pack(0, 0, _KILL_ON_JOB_CLOSE, *[0] * 16), _LIMITS.size
    )
    process = ctypes.c_void_p(kernel32.OpenProcess(_PROCESS_ACCESS, False, pid))
    kernel32.AssignProcessToJobObject(job, process)
    kernel32.CloseHandle(process)
    try:
        yield
    finally:
        kernel32.CloseHandle(job)


@functools.cache
def _load_kernel32() -> Any:
    kernel32 = ctypes.CDLL("kernel32")
    kernel32.CreateJobObjectW.restype = kernel32.OpenProcess.restype = ctypes.c_void_p
    return kernel32
