"""The objects in an R data file, with their attributes."""

from __future__ import annotations

import dataclasses
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import import_extra


class RObject:
    """An object in rdata's parse tree, whose own conversion would drop the attributes."""

    def __init__(self, node: Any, encoding: str) -> None:
        self._node = node.referenced_object or node
        self._encoding = encoding
        self.type = self._node.info.type.name
        self.attributes = self._tagged(self._node.attributes)
        self.classes = self.listed("class")

    def _tagged(self, link: Any) -> dict[str, RObject]:
        entries = {}
        while link is not None and link.info.type.name == "LIST":
            tag = (link.tag.referenced_object or link.tag).value.value.decode(self._encoding)
            entries[tag] = RObject(link.value[0], self._encoding)
            link = link.value[1]
        return entries

    def workspace(self) -> dict[str, RObject]:
        return self._tagged(self._node)

    def members(self) -> list[RObject]:
        nodes = self._node.value if self.type == "VEC" else []
        return [RObject(node, self._encoding) for node in nodes]

    def part(self, name: str) -> RObject:
        """A slot, attribute or named member."""
        parts = dict(zip(self.listed("names"), self.members(), strict=False)) | self.attributes
        if name not in parts:
            raise ValueError(f"an R object has no part {name!r}; save it again with its package")
        return parts[name]

    def listed(self, attribute: str) -> list[Any]:
        return self.attributes[attribute].values().tolist() if attribute in self.attributes else []

    def values(self) -> Any:
        """An atomic vector as an array; a factor as a Categorical."""
        if self.type == "STR":
            convert = import_extra("rdata.conversion", "r").convert
            bare = dataclasses.replace(self._node, attributes=None)
            texts = convert(bare, default_encoding=self._encoding)
            return np.array(texts.tolist(), object)
        if self.type in ("NILVALUE", "NIL"):
            return np.empty(0)
        if self.type not in ("LGL", "INT", "REAL", "CPLX"):
            raise ValueError(f"R's {self.type} objects are not cells; leave them out in R")
        values = np.ma.getdata(self._node.value)
        absent = np.ma.getmaskarray(self._node.value)
        if "factor" in self.classes:
            codes = np.where(absent, 0, values) - 1
            return pd.Categorical.from_codes(
                codes, self.listed("levels"), "ordered" in self.classes
            )
        if self.type == "LGL":
            return pd.arrays.BooleanArray(values.astype(bool), absent) if absent.any() else values
        if self.type == "INT":
            return np.where(absent, np.nan, values) if absent.any() else values.astype(np.int64)
        return np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN that numpy warns of


def load(path: str | os.PathLike[str], encoding: str) -> dict[str, RObject]:
    parser = import_extra("rdata.parser", "r")
    file = Path(path).expanduser()
    content = file.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):  # about the extension; the content decides
            tree = parser.parse_data(content)
    except Exception as error:  # whatever the parser or a decompressor trips over
        raise ValueError(
            f"{str(file)!r} is damaged, or no R data file ({error!r}); "
            "write it with save() or saveRDS()"
        ) from error
    root = RObject(tree.object, encoding)
    return root.workspace() or {file.stem: root}
