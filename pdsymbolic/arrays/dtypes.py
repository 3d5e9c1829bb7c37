"""The pandas dtype of symbolic columns."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from pandas.api.extensions import ExtensionDtype, register_extension_dtype

from pdsymbolic.arrays import hooks
from pdsymbolic.arrays.elements import common_element, element_name, is_temporal
from pdsymbolic.runtime.errors import choose

if TYPE_CHECKING:
    from pdsymbolic.arrays.base import SymbolicArray

DEFAULT_ELEMENTS = {"interval": "float64", "histogram": "float64", "modal": "str", "set": "str"}
KINDS = tuple(DEFAULT_ELEMENTS)

#: Each kind's array class, entered as it is defined.
ARRAY_TYPES: dict[str, type[SymbolicArray]] = {}

_NAME = re.compile(rf"symbolic\[({'|'.join(KINDS)})(?:,\s*(.+))?\]")


@register_extension_dtype
class SymbolicDtype(ExtensionDtype):
    """The dtype of a symbolic column.

    It holds no edges or categories, so any two columns of one kind concatenate.

    Parameters
    ----------
    cell_kind : {"interval", "histogram", "modal", "set"}
        What the cells are.
    element : str, optional
        The type of the bounds (float64 by default) or of the categories (str by default).

    Examples
    --------
    >>> pds.SymbolicDtype("modal", "int64")
    symbolic[modal, int64]
    >>> pds.interval_array([1], [2]).dtype == "symbolic[interval]"
    True
    """

    _metadata = ("cell_kind", "element")
    na_value = np.nan

    def __init__(self, cell_kind: str, element: str | None = None) -> None:
        self.cell_kind = choose("kind", cell_kind, KINDS)
        default = DEFAULT_ELEMENTS[self.cell_kind]
        self.element = default if element is None else element_name(str(element))
        self.names_element = element is not None  # if not, converting keeps the values' own type
        times = self.cell_kind == "interval" and is_temporal(self.element)
        if default == "float64" and self.element != default and not times:
            raise TypeError(
                f"{self.cell_kind} cells cannot hold {self.element}; "
                "histograms hold float64, and intervals also datetimes and timedeltas"
            )

    @property
    def has_default_element(self) -> bool:
        return self.element == DEFAULT_ELEMENTS[self.cell_kind]

    @property
    def name(self) -> str:
        element = "" if self.has_default_element else f", {self.element}"
        return f"symbolic[{self.cell_kind}{element}]"

    def __repr__(self) -> str:
        return self.name

    @property
    def type(self) -> Any:
        return self.construct_array_type().cell_type

    def construct_array_type(self) -> Any:
        return ARRAY_TYPES[self.cell_kind]

    @classmethod
    def construct_from_string(cls, string: str) -> SymbolicDtype:
        if not isinstance(string, str):
            raise TypeError(f"'construct_from_string' expects a string, got {type(string)}")
        match = _NAME.fullmatch(string)
        if match is None:
            raise TypeError(f"Cannot construct a '{cls.__name__}' from '{string}'")
        return cls(*match.groups())

    def _get_common_dtype(self, dtypes: list[Any]) -> SymbolicDtype | None:
        if any(getattr(dtype, "cell_kind", None) != self.cell_kind for dtype in dtypes):
            return None
        element = common_element(dtype.element for dtype in dtypes)
        if self.cell_kind == "interval" and element == "object":
            return None
        return SymbolicDtype(self.cell_kind, element)

    def __from_arrow__(self, array: Any) -> SymbolicArray:
        return hooks.from_arrow(array, self)
