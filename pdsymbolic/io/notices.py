"""Warnings about what a reader has left out or left alone."""

from __future__ import annotations

import inspect
import traceback
import warnings
from pathlib import Path


def warn_caller(message: str) -> None:
    """Point at the caller of the library, however deep in it we are."""
    package = str(Path(__file__).parents[1])
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
    depth = next((k for k, file in enumerate(files) if not file.startswith(package)), 0)
    warnings.warn(message, stacklevel=depth + 1)
