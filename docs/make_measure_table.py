"""Write the table of measures by kind into measures.md: `python docs/make_measure_table.py`."""

import re
from pathlib import Path

import pandas as pd

import pdsymbolic as pds
from pdsymbolic.table.columns import read_column

PAGE = Path(__file__).with_name("measures.md")
SAMPLE = pd.DataFrame(
    {
        "Interval": pds.interval_array([0], [1]),
        "Histogram": pds.histogram_array([0, 1], [[1]]),
        "Modal": pds.modal_array([{"a": 1}]),
        "Set": pds.set_array([["a"]]),
        "Number": [1.0],
        "Label": ["a"],
    }
)


def entry(measure, name):
    column = read_column(SAMPLE, name, as_labels=measure.reads_labels and "set" in measure.kinds)
    if not {column.kind, column.content} & set(measure.kinds):
        return ""
    return measure.usual_scale(measure, column) or "yes"


def table():
    built_in = {
        n: m for n, m in pds.measures.MEASURES.items() if m.__name__ in pds.measures.__all__
    }
    rows = [["Measure", *SAMPLE], ["---"] * (1 + SAMPLE.shape[1])]
    rows += [[f"`{n}`", *(entry(built_in[n], name) for name in SAMPLE)] for n in sorted(built_in)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    marked = r"(?s)(?<=<!-- measure table -->\n).*(?=<!-- end of measure table -->)"
    PAGE.write_text(re.sub(marked, f"\n{table()}\n", PAGE.read_text("utf-8")), "utf-8")
