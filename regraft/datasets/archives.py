"""Unpack gzip and zip, as far as a file's allowance goes."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator

from regraft.errors import InputError
from regraft.settings.allowance import MB, Allowance

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"  # how each begins


def gunzipped(data: bytes, allowance: Allowance) -> bytes:
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while piece := file.read(MB):
                content.write(piece)
                allowance.check(size=content.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{allowance.source} is a damaged gzip file ({error}). Fetch it again."
        ) from None
    return content.getvalue()


def zip_members(data: bytes, allowance: Allowance) -> Iterator[bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            allowance.check(size=sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                # For the other methods, zipfile cannot stop at the size that the archive states.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("its compression is not deflate")
                with archive.open(member) as file:
                    yield file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{allowance.source} cannot be read as an XLSX workbook or a zip file ({error}). "
            "Save it again, or as CSV."
        ) from None
