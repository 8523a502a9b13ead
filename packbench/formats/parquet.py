"""A Parquet file, as rows of text under a header."""

import io
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from packbench.core.errors import InputError, quoted
from packbench.core.numbers import widen
from packbench.formats import text
from packbench.formats.text import value_text

# A dictionary may repeat one long text in every row, so a batch stays small.
_BATCH_ROWS = 1024


def parquet_rows(raw: bytes, label: str) -> Iterator[Sequence[str]]:
    """Yield the names of the columns, and then each row."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{label}: this is a Parquet file, which needs pyarrow. "
            "Install the extra, packbench[parquet], or save the table as CSV."
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(raw))
        if _least_unpacked_bytes(file.metadata) > text.MAX_FILE_BYTES:
            raise text.too_large(label, unpacked=True)
        # pandas saves an index that has no name as a column.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        yield names
        for batch in file.iter_batches(_BATCH_ROWS, columns=names):
            yield from zip(*map(_texts, batch.columns), strict=True)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{label}: this Parquet file is damaged: {quoted(error, 100)}.") from None


def _least_unpacked_bytes(metadata: Any) -> int:
    groups = (metadata.row_group(number) for number in range(metadata.num_row_groups))
    pages = sum(group.total_byte_size for group in groups)
    return int(max(pages, metadata.num_rows * metadata.num_columns))


def _texts(column: Any) -> list[str]:
    values = column.to_pylist()
    if column.type == "float":
        values = [None if value is None else widen(np.float32(value)) for value in values]
    return ["" if _is_nan(value) else value_text(value) for value in values]


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)
