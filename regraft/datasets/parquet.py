"""Read a Parquet file, once it is known how large its shared values would make it."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

from regraft.datasets.class_labels import name_classes
from regraft.errors import InputError
from regraft.records import Json
from regraft.settings.allowance import FOR_EACH_MB, Allowance

PARQUET = b"PAR1"  # how such a file begins
BATCH = 65_536  # rows


def parquet_rows(data: bytes, allowance: Allowance) -> list[Json]:
    with _opened(data, allowance) as file:
        _check_size(data, _chunks_of(file), allowance)
        rows: list[Json] = file.read().to_pylist()
        name_classes(rows, (file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
    return rows


def parquet_batches_without_floats(data: bytes, allowance: Allowance) -> Iterator[list[Json]]:
    """Embeddings are most of many a large file, and hold no words."""
    with _opened(data, allowance) as file:
        chunks = [
            chunk
            for chunk in _chunks_of(file)
            if chunk.physical_type not in ("FLOAT", "DOUBLE") or "." not in chunk.path_in_schema
        ]
        _check_size(data, chunks, allowance)
        for batch in file.iter_batches(BATCH, columns=_paths(chunks)):
            yield batch.to_pylist()


@contextlib.contextmanager
def _opened(data: bytes, allowance: Allowance) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        allowance.check(rows=file.metadata.num_rows)
        yield file
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{allowance.source} is a damaged Parquet file ({error}). Fetch it again."
        ) from None


def _chunks_of(file: Any) -> list[Any]:
    """Return what the file says of each column in each group of rows."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return [group.column(number) for group in groups for number in range(group.num_columns)]


def _paths(chunks: list[Any]) -> list[str]:
    return list(dict.fromkeys(chunk.path_in_schema for chunk in chunks))


def _check_size(data: bytes, chunks: list[Any], allowance: Allowance) -> None:
    """The sizes that the file states count a shared text once, so the texts are measured too."""
    import pyarrow.parquet

    allowance.check(
        size=sum(chunk.total_uncompressed_size for chunk in chunks),
        values=sum(chunk.num_values for chunk in chunks),
    )
    texts = [chunk for chunk in chunks if chunk.physical_type.endswith("BYTE_ARRAY")]
    # These cannot be read as a dictionary, so they are read a few rows at a time. No value is
    # longer than its chunk.
    others = [
        chunk
        for chunk in texts
        if chunk.physical_type != "BYTE_ARRAY" or "DELTA" in "".join(chunk.encodings)
    ]
    longest = max((chunk.total_uncompressed_size for chunk in others), default=0) + 1
    at_once = max(1, min(BATCH, int(FOR_EACH_MB.size * allowance.megabytes / longest)))
    shared = set(_paths([chunk for chunk in texts if chunk.has_dictionary_page]))
    shared -= set(_paths(others))
    file = pyarrow.parquet.ParquetFile(io.BytesIO(data), read_dictionary=sorted(shared))
    size = 0
    for batch in file.iter_batches(at_once, columns=_paths(texts)) if texts else ():
        size += sum(map(_size_written_out, batch.columns))
        allowance.check(size=size)


def _size_written_out(array: Any) -> int:
    import pyarrow.compute

    if isinstance(array, pyarrow.ExtensionArray):
        return _size_written_out(array.storage)
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_size_written_out, array.flatten()))
    if pyarrow.types.is_nested(array.type):
        return _size_written_out(array.values)
    if isinstance(array, pyarrow.DictionaryArray):
        lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
        return int(pyarrow.compute.sum(lengths).as_py() or 0)
    return int(array.nbytes)
