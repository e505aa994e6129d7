"""Kernels' machine code on disk, in files named by the fingerprint of what was compiled.

Numba's own cache watches only the file that defines a kernel, and refuses to start without a writable folder.
"""

import os
import pickle
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from nextplace.util.fingerprint import fingerprint
from nextplace.util.progress import notice

# Of one folder. It holds the kernels of several versions, so that going back to a branch compiles nothing.
MOST_BYTES = 64 * 2**20
_SUFFIX = ".nbc"

_notice_once = cache(notice)


class KernelCache(NullCache):  # type: ignore[misc]
    """Takes the place of one dispatcher's cache, and so leaves other users of numba alone."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that running needs; `context.refresh` would load the compiler too
        name = self._file_name(signature)
        for folder in _folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # absent, or cut short by a crash
                return CompileResult._rebuild(context, *pickle.loads(_read(folder / name)))
        _notice_once("Compiling for this machine. It takes some seconds, and only on first use.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        name, content = self._file_name(signature), dumps(compiled._reduce())
        for folder in _folders():
            with suppress(OSError):
                _write(folder / name, content)
                _evict(folder)
                return
        _notice_once("The compiled code cannot be kept. Set NUMBA_CACHE_DIR to a private, writable folder.")

    def _file_name(self, signature: Any) -> str:
        versions = (sys.implementation.cache_tag, numba.__version__, np.__version__)
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        digest = fingerprint(self._dispatcher, signature, versions, processor, numba.config.BOUNDSCHECK)
        return f"{self._dispatcher.__name__}-{digest[:32]}{_SUFFIX}"


def _folders() -> Iterator[Path]:
    """Where to look, best first. A read-only one still serves what was compiled when an image was built."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "nextplace-kernels")
        return
    yield Path(__file__).parents[1] / "__pycache__" / "kernels"
    with suppress(RuntimeError):  # an account with no home
        if (home := user_cache_path("nextplace")).is_absolute():
            yield home / "kernels"
    with suppress(FileNotFoundError):
        yield Path(tempfile.gettempdir(), f"nextplace-kernels-{_account()}")


def _account() -> int:
    return os.geteuid() if os.name == "posix" else 0


def _require_private(status: os.stat_result) -> None:
    """Loading runs the file's code, so only this account and root may have been able to write it."""
    shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) or status.st_uid not in (0, _account())
    if stat.S_ISLNK(status.st_mode) or (shared and os.name == "posix"):
        raise PermissionError("another account can write there")


def _read(path: Path) -> bytes:
    _require_private(path.parent.lstat())
    with path.open("rb") as file:
        _require_private(os.fstat(file.fileno()))  # the folder could have been swapped meanwhile
        with suppress(OSError):
            os.utime(path)  # for `_evict`
        return file.read()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    _require_private(path.parent.lstat())
    partial = path.with_stem(uuid.uuid4().hex)
    try:
        partial.touch(0o644, exist_ok=False)
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _evict(folder: Path) -> None:
    """Delete the files that have gone unused for longest, until the rest fit in MOST_BYTES."""
    with suppress(FileNotFoundError):  # another process is at it too
        files = [(path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")]
        total = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if total > MOST_BYTES:
                path.unlink()
