"""Hand a kernel to numba, and keep its machine code on disk under the fingerprint of its content.

numba's own cache goes by file times, misses edits to callees and constants, and shares an index
between processes. Replacing it takes numba's private interfaces, which all stay in this file.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from pdsymbolic.runtime import lowering
from pdsymbolic.runtime.fingerprint import fingerprint, function_fingerprint

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def jit(function: Callable[..., Any], inlined: bool) -> Any:
    """numba's dispatcher for a kernel."""
    # Symbols are named after this, and those compiled by different processes must not clash.
    function.__qualname__ = f"{function.__name__}_{function_fingerprint(function)}"
    if inlined:
        return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)  # type: ignore[call-overload]
    dispatcher: Any = numba.njit(function, nogil=True, **_OPTIONS)
    dispatcher._cache = DiskCache(function)
    return dispatcher


def cache_folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first that takes them."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "pdsymbolic")]
    beside = Path(__file__).parents[1] / "__pycache__" / "kernels"
    return [beside, Path(user_cache_dir("pdsymbolic", appauthor=False))]


class DiskCache(NullCache):
    """One file for each kernel, signature and processor. It appears whole or not at all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        settings: Any = numba.config
        key = fingerprint(
            self._function.__qualname__,
            [_layout(argument) for argument in signature],
            codegen.magic_tuple(),
            (settings.BOUNDSCHECK, repr(settings.OPT)),
            _toolchain(),
        )
        return [folder / f"{self._function.__name__}-{key}.kernel" for folder in cache_folders()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self._paths(sig, target_context.codegen()):
            with contextlib.suppress(
                OSError, zlib.error
            ):  # absent, or damaged: zlib has a checksum
                parts = pickle.loads(zlib.decompress(path.read_bytes()))
                return CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        content = zlib.compress(dumps(cres._reduce()), 1)
        for path in self._paths(sig, cres.codegen):
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(content)
                draft.replace(path)
                return
            except OSError:  # read-only, full, or inside a zip file
                with contextlib.suppress(OSError):
                    draft.unlink()


def _layout(argument: Any) -> Any:
    """The type of an argument, with the classes of named tuples, whose fields its name omits."""
    members: Any = argument if isinstance(argument, numba.types.BaseTuple) else ()
    return [str(argument), getattr(argument, "instance_class", None), *map(_layout, members)]


@functools.cache
def _toolchain() -> str:
    loader: Any = lowering.__loader__
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    code = loader.get_code(lowering.__name__), jit.__code__
    return fingerprint(versions, code, lowering.LANES, repr(_OPTIONS))
