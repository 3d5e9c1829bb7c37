"""All that the package asks of pandas beyond its public interface and ExtensionArray's."""

from __future__ import annotations

from typing import Any


def selected_columns(grouped: Any) -> Any:
    """The names in `df.groupby(...)[names]`, or None. The public way to them copies the frame."""
    return grouped._selection
