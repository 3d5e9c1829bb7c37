"""All that the package asks of pandas beyond its public interface and ExtensionArray's."""

from __future__ import annotations

from typing import Any

import pandas as pd


def selected_columns(grouped: Any) -> Any:
    """The names in `df.groupby(...)[names]`, or None. The public way to them copies the frame."""
    return grouped._selection


def key_values(grouped: Any) -> list[pd.Series]:
    """The key columns as they were when the frame was grouped; it may have changed since."""
    columns = []
    for grouping in grouped._grouper.groupings:
        values = grouping.grouping_vector
        if grouping._orig_cats is not None:  # pandas has dropped or reordered categories
            values = values.set_categories(grouping._orig_cats)
        columns.append(pd.Series(values, dtype=values.dtype, copy=False))
    return columns
