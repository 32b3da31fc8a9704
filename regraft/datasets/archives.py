"""Unpack gzip, bzip2, xz and zip, as far as a file's allowance goes."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator

from regraft.errors import InputError
from regraft.settings.allowance import MB, Allowance

# This is how each kind of file begins.
ZIP, GZIP, XZ = b"PK\x03\x04", b"\x1f\x8b", b"\xfd7zXZ\0"
COMPRESSED = (GZIP, XZ, *(b"BZh%d1AY&SY" % level for level in range(1, 10)))


def decompressed(data: bytes, allowance: Allowance) -> bytes:
    content = io.BytesIO()
    library = gzip if data.startswith(GZIP) else lzma if data.startswith(XZ) else bz2
    try:
        with library.open(io.BytesIO(data)) as file:
            while piece := file.read(MB):
                content.write(piece)
                allowance.check(size=content.tell())
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"{allowance.source} is a damaged {library.__name__} file ({error}). Fetch it again."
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
