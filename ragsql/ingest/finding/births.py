"""When a file was made, which neither a rename nor an edit changes."""

import ctypes
import os
import struct
import sys
from functools import cache
from typing import Any

# From statx(2), which Python's `os` lacks. Its layout is the same on every processor.
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX = struct.Struct("=I76xqI164x")  # What was filled in, and the seconds and nanoseconds.


def birth(location: str) -> float | None:
    """None if its file system doesn't say."""
    if not (statx := _statx()):
        return max(getattr(os.lstat(location), "st_birthtime", 0), 0) or None
    found = ctypes.create_string_buffer(_STATX.size)
    statx(_AT_FDCWD, os.fsencode(location), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, found)
    filled, seconds, nanoseconds = _STATX.unpack(found.raw)
    return seconds + nanoseconds / 1e9 if filled & _STATX_BTIME and seconds else None


@cache
def _statx() -> Any:
    return getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
