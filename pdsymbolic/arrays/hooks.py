"""What pandas asks of cells and arrays, and code that is built on them answers.

Conversion, Arrow, text and display import the arrays. The arrays reach them only through these
names, which the package's `__init__` binds.
"""

from collections.abc import Callable
from typing import Any

to_array: Callable[..., Any]
infer_array: Callable[..., Any]
infer_cells: Callable[..., Any]
to_histogram: Callable[..., Any]
to_interval: Callable[..., Any]
to_arrow: Callable[..., Any]
from_arrow: Callable[..., Any]
format_cell: Callable[..., str]
column_formatter: Callable[..., Callable[[Any], str]]
