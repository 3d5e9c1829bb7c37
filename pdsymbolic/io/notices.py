"""Warnings about what a reader has left out or left alone."""

from __future__ import annotations

import inspect
import warnings
from pathlib import Path


def warn_caller(message: str) -> None:
    """Point at the caller of the library, however deep in it we are."""
    package, level, frame = str(Path(__file__).parents[1]), 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
