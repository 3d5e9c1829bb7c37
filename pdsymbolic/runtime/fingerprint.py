"""Name a kernel by all that its machine code depends on, and by nothing else.

That is its bytecode, that of its callees, and the constants and named tuples that they use. File
names, line numbers, comments and times play no part.
"""

from __future__ import annotations

import hashlib
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

#: Their contents follow from their versions, which the cache adds.
_LIBRARIES = ("numpy", "math")


def fingerprint(*values: Any) -> str:
    """A digest of functions, code objects and constants."""
    return hashlib.sha256(repr(_content(values, {})).encode()).hexdigest()[:24]


def function_fingerprint(function: Any) -> str:
    """A digest of a function that is to be compiled, and of all that it reaches."""
    return fingerprint(_function_content(function, {}))


def _function_content(function: FunctionType, seen: dict[FunctionType, int]) -> Any:
    if function in seen:
        return seen[function]
    seen[function] = len(seen)
    names, scopes, used = _names(function.__code__), [function.__globals__], []
    for scope in scopes:  # grows by the modules met, for `module.CONSTANT`
        for name in filter(scope.__contains__, names):
            used.append((name, value := scope[name]))
            is_followed = isinstance(value, ModuleType) and value.__name__ not in _LIBRARIES
            if is_followed and all(vars(value) is not known for known in scopes):
                scopes.append(vars(value))
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = function.__module__, function.__code__, function.__defaults__, used, enclosed
    return _content(parts, seen)


def _names(code: CodeType) -> list[str]:
    inner = (part for part in code.co_consts if isinstance(part, CodeType))
    return sorted(set(code.co_names).union(*map(_names, inner)))


def _content(value: Any, seen: dict[FunctionType, int]) -> Any:
    """Nested lists of plain values, whose repr is the same in every process."""
    if isinstance(getattr(type(value), "_numba_type_", None), property):  # a kernel
        return _function_content(value.__wrapped__, seen)
    if isinstance(value, CodeType):
        code = value.co_code, value.co_exceptiontable, value.co_names, value.co_argcount
        return [value.co_name, *code, _content(value.co_consts, seen)]
    if isinstance(value, tuple | list):
        return [getattr(value, "_fields", ()), *(_content(item, seen) for item in value)]
    if isinstance(value, slice):  # a constant of the bytecode since Python 3.14
        return ["slice", _content((value.start, value.stop, value.step), seen)]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray | np.generic):
        return [str(value.dtype), value.shape, value.tobytes()]
    if isinstance(value, type):
        layout = getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
        members = getattr(value, "__members__", {}).values()  # of an enumeration
        return [value.__module__, value.__qualname__, *layout, *members]
    if isinstance(value, int | float | complex | str | bytes | np.dtype | None):
        return repr(value)
    return getattr(value, "__name__", type(value).__name__)
