"""The XML files of the SODAS and ASSO projects."""

from __future__ import annotations

import os
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import ModalArray, SetArray, interval_array
from pdsymbolic.arrays.notation.bad_rows import build_or_name_row
from pdsymbolic.arrays.notation.scalars import as_texts, cleaned, read_numbers
from pdsymbolic.io.csv.delimited import Source
from pdsymbolic.io.csv.fields import frame_of
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, listed

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

#: The elements that may hold the values of each type of variable.
_VALUE_TAGS = {
    "continue": ("val_conti",),
    "inter-cont": ("val_interv",),
    "nominal": ("val_nomina", "val_nominal"),
    "mult_nominal": ("val_modal",),
    "mult_nominal_Modif": ("val_list_modal",),
}


def read_sodas(source: Source) -> pd.DataFrame:
    """Read a SODAS (ASSO) XML file.

    Variables become number, interval, categorical, set and modal columns. Taxonomies and rules are
    not read.

    Parameters
    ----------
    source : path or file

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import io
    >>> xml = '''<assofile>
    ... <individus><stindiv><label>Panda</label></stindiv></individus>
    ... <variables><stvar><ident><label>power</label></ident><inter-cont/></stvar></variables>
    ... <indiv_mat><ligmat>
    ... <valmat><val_interv><pmin>54</pmin><pmax>70</pmax></val_interv></valmat>
    ... </ligmat></indiv_mat></assofile>'''
    >>> pds.read_sodas(io.StringIO(xml))
              power
    Panda  [54, 70]
    """
    root = _parse(source)
    index = pd.Index([_label(row) for row in root.iterfind("individus/stindiv")])
    variables = root.findall("variables/stvar")
    rows = [row.findall("valmat") for row in root.iterfind("indiv_mat/ligmat")]
    if not variables or len(rows) != len(index):
        raise ValueError(
            f"the file lists {len(index)} objects and {len(variables)} variables, and has "
            f"{len(rows)} rows of values; export it from SODAS with its whole data matrix"
        )
    for label, row in zip(index, rows, strict=True):
        if len(row) != len(variables):
            raise ValueError(
                f"row {label!r} has {len(row)} cells for {len(variables)} variables; "
                "give it one <valmat> for each"
            )
    names = [_label(variable.find("ident")) for variable in variables]
    columns = []
    for place, (name, variable) in enumerate(zip(names, variables, strict=True)):
        with about_column(name):
            columns.append(_read_column(variable, [row[place] for row in rows], index))
    return frame_of(names, columns, index)


def _parse(source: Any) -> Element:
    from xml.etree import ElementTree  # it refuses external entities

    try:
        tree = ElementTree.parse(source if hasattr(source, "read") else os.path.expanduser(source))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(
            f"the file is not well-formed XML ({error}); correct that or its declared encoding, "
            "or if it is an .sds file, export it from SODAS as XML"
        ) from None
    root = tree.getroot()
    for element in root.iter() if "}" in root.tag else ():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "assofile":
        raise ValueError(f"the XML's root is <{root.tag}>; a SODAS file has <assofile>")
    return root


def _text(element: Element, path: str = ".") -> str:
    return (element.findtext(path) or "").strip()


def _label(element: Element | None) -> str:
    label = "" if element is None else _text(element, "label") or _text(element, "name")
    return label[1:-1] if len(label) > 1 and label[0] == label[-1] == '"' else label


def _read_column(variable: Element, cells: list[Element], rows: pd.Index) -> Any:
    type = next((child.tag for child in variable if child.tag in _VALUE_TAGS), None)
    if type is None:
        raise ValueError(f"its type is none of {listed(_VALUE_TAGS)}; leave it out of the export")
    entries = variable.findall(f"{type}/nominal-desc/list-nom")
    counts = Counter(labels := [_label(entry) for entry in entries])
    categories = {
        _text(entry, "num"): label if counts[label] == 1 else f"{label} ({_text(entry, 'num')})"
        for entry, label in zip(entries, labels, strict=True)
    }
    return build_or_name_row(
        lambda part: _read_cells(type, categories, cells[part]),
        len(cells),
        lambda row: " ".join("  ".join(cells[row].itertext()).split()),
        rows,
    )


def _read_cells(type: str, categories: dict[str, str], cells: list[Element]) -> Any:
    missing = np.array([any(part.tag in ("NA", "NU") for part in cell) for cell in cells], bool)
    rows = [[] if absent else list(cell) for cell, absent in zip(cells, missing, strict=True)]
    values = [value for row in rows for value in row]
    sizes = np.array([len(row) for row in rows], np.int64)
    tags = _VALUE_TAGS[type]
    several = type.startswith("mult")
    if any(value.tag not in tags for value in values) or (not several and (sizes > 1).any()):
        raise ValueError(
            f"a <{type}> cell holds {'only' if several else 'one'} <{tags[0]}>; correct it"
        )

    def numbers(path: str) -> np.ndarray:
        return read_numbers(cleaned(as_texts([_text(value, path) for value in values])))

    def spread(known: np.ndarray, fill: float) -> np.ndarray:
        column = np.full(len(cells), fill, known.dtype)
        column[sizes > 0] = known
        return column

    if type == "continue":
        return spread(numbers("."), np.nan)
    if type == "inter-cont":
        return interval_array(spread(numbers("pmin"), np.nan), spread(numbers("pmax"), np.nan))
    modal = type == "mult_nominal_Modif"
    keys = [_text(value, "no_moda" if modal else ".") for value in values]
    codes = pd.Index(list(categories)).get_indexer(keys)
    names = list(categories.values())
    if (codes < 0).any():
        raise ValueError("the variable has no category with that number; add it as a <list-nom>")
    if type == "nominal":
        return pd.Categorical.from_codes(spread(codes, -1), names)
    if modal:
        return ModalArray.from_entries(ragged.offsets_of(sizes), codes, names, numbers("frequency"))
    return SetArray.from_entries(ragged.offsets_of(sizes), codes, names, missing=missing)
