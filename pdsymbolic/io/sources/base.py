"""What every source of records offers."""

from __future__ import annotations

import contextlib
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

#: For each column that is needed: "values" (numbers or times), "labels", "text", or None for any.
Uses = Mapping[str, str | None]
#: Makes one pass over some columns.
Reader = Callable[[Sequence[str]], Iterable[pa.Table]]

#: Text may arrive as codes into a dictionary, which is what counting needs.
TEXT_CODES = pa.dictionary(pa.int32(), pa.string())
BATCH_ROWS = 1 << 18


class TypesChanged(Exception):
    """Later records did not fit the schema. The source now has a better one: start again."""


class RecordSource(ABC):
    """Records that are read a batch at a time, and only in the columns that are asked for."""

    names: list[str]
    #: Columns that are used only when named, such as a stored index.
    hidden: Sequence[object] = ()
    rows: int | None = None
    in_memory = False
    #: Whether a second pass is possible, and about as cheap as reading a copy.
    rereadable = True
    #: Otherwise, this much of the copy may stay in memory.
    kept_bytes = 0

    @abstractmethod
    def schema(self, uses: Uses) -> pa.Schema:
        """The types of the columns that will be read."""

    @abstractmethod
    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """One pass over some of those columns."""


def joint_names(files: Sequence[Sequence[str]]) -> list[str]:
    """The columns of all files. A name that one file repeats is repeated, so as to be refused."""
    names: Counter[str] = Counter()
    for columns in files:
        names |= Counter(columns)
    return list(names.elements())


@contextlib.contextmanager
def copy_of(tables: Iterable[pa.Table], kept_bytes: int) -> Iterator[Reader]:
    """Read tables once, to be read again from memory and, beyond that, from a temporary file."""
    kept = []
    writer = None
    with contextlib.ExitStack() as stack:
        for table in tables:
            if (kept_bytes := kept_bytes - table.nbytes) >= 0:
                kept.append(table)
                continue
            if writer is None:
                file = stack.enter_context(tempfile.TemporaryFile())
                writer = stack.enter_context(pa.ipc.new_stream(file, table.schema))
            writer.write(table)

        def read(columns: Sequence[str]) -> Iterator[pa.Table]:
            yield from (table.select(columns) for table in kept)
            if writer is not None:
                file.seek(0)
                yield from (pa.table(batch).select(columns) for batch in pa.ipc.open_stream(file))

        yield read
