"""All the text that a file holds, whatever its name, its encoding or its packing."""

from collections.abc import Iterator

from regraft.datasets.archives import COMPRESSED, ZIP, decompressed, zip_members
from regraft.datasets.parquet import PARQUET, parquet_batches_without_floats
from regraft.datasets.text import encoding_of
from regraft.datasets.workbook import sheet_rows
from regraft.errors import InputError
from regraft.settings.allowance import MB, Allowance

DEEPEST_PACKING = 3  # as in a gzipped workbook in a zip file
START = 1024  # bytes
SMALL_WORKBOOK = MB // 4
# A repository may have many packed files, so a small one gets less than a data file does.
AT_LEAST = MB // 16


def texts_in(name: str, data: bytes) -> Iterator[bytes]:
    """Yield them in UTF-8. A format that is not known is yielded as it is, for the text in it.

    Raise InputError if the file is damaged, or unpacks to more than its size allows.
    """
    allowance, unpacked = Allowance(name, len(data), at_least=AT_LEAST), 0

    def unpack(content: bytes, depth: int) -> Iterator[bytes]:
        nonlocal unpacked
        if not content.startswith((*COMPRESSED, ZIP, PARQUET)):
            yield from _as_text(content)
            return
        if depth == DEEPEST_PACKING:
            raise InputError(f"{name} is packed more than {DEEPEST_PACKING} times over.")
        for part in _parts_of(content, allowance):
            unpacked += len(part)
            allowance.check(size=unpacked)
            yield from unpack(part, depth + 1)

    return unpack(data, 0)


def _parts_of(data: bytes, allowance: Allowance) -> Iterator[bytes]:
    if data.startswith(COMPRESSED):
        yield decompressed(data, allowance)
    elif data.startswith(PARQUET):
        for rows in parquet_batches_without_floats(data, allowance):
            yield str(rows).encode()
    else:
        yield from zip_members(data, allowance)
        # A workbook's XML has every text, but only its rows put a short input beside its answer.
        if len(data) < SMALL_WORKBOOK and b"xl/workbook.xml" in data:
            yield str([cells for _, cells in sheet_rows(data, allowance, None, print)]).encode()


def _as_text(data: bytes) -> Iterator[bytes]:
    """The bytes come too, since one stray byte makes UTF-8 pass for another encoding."""
    yield data
    # To ask chardet about the whole of each file would take longer than the search does.
    if b"\0" in data[:START]:
        encoding = encoding_of(data[:START])  # It is UTF-16, UTF-32 or binary.
    else:
        encoding = None if data.isascii() else encoding_of(data)
    if encoding and encoding != "utf-8":
        yield data.decode(encoding, errors="replace").encode(errors="replace")
