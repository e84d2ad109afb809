"""The memory that a process owns. Mapped `.olean` files are excluded: they are shared, and can be evicted."""

import functools
import struct
import sys
lazy import ctypes

import psutil

#: macOS's `rusage_info_v0`: a UUID and ten counters, of which `ri_phys_footprint` is the eighth.
_RUSAGE_INFO = struct.Struct("=16x56xQ16x")


def get_private_bytes(process: psutil.Process, platform: str = sys.platform) -> int:
    """0 if the process has ended."""
    if platform == "darwin":
        usage = ctypes.create_string_buffer(_RUSAGE_INFO.size)
        has_failed = _load_libproc().proc_pid_rusage(process.pid, 0, usage)
        return 0 if has_failed else int(_RUSAGE_INFO.unpack(usage.raw)[0])
    try:
        counters = process.memory_info()._asdict()
    except psutil.Error:
        return 0
    return int(counters["private"] if platform == "win32" else counters["rss"] - counters.get("shared", 0))


@functools.cache
def _load_libproc() -> ctypes.CDLL:
    return ctypes.CDLL("/usr/lib/libproc.dylib")
