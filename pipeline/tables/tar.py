"""The files in a tar archive, in their order."""

import io
import tarfile
from collections.abc import Iterator

from aspects_db.pipeline.tables.files import ZIP_DAMAGE

_MAX_HEADER_BYTES = 1 << 20


class CutShort(Exception):
    """The archive ends, or is damaged, at this byte of its content."""


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile would read a long name or an extended header whole, whatever its stated size."""
        if self.size < 0 or (self.type in b"xXgLK" and self.size > _MAX_HEADER_BYTES):
            raise tarfile.ReadError("a header is too long")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def members(stream: io.BufferedReader) -> Iterator[tarfile.TarInfo]:
    """Its plain files, and no link. Nothing is unpacked, so a name is only ever a name."""
    offset = 0
    try:
        with tarfile.TarFile(fileobj=stream, tarinfo=_Member, errors="replace") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                if archive.offset <= offset:
                    raise CutShort(offset)
                offset = archive.offset
                if member.isreg() and not member.issparse():
                    yield member
        stream.seek(offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile stops in silence
            raise CutShort(offset)
    except (tarfile.TarError, ValueError, OverflowError, RecursionError, *ZIP_DAMAGE):
        raise CutShort(offset) from None


def content(stream: io.BufferedReader, member: tarfile.TarInfo) -> bytes:
    try:
        stream.seek(member.offset_data)
        data = stream.read(member.size)
    except ZIP_DAMAGE:
        data = b""
    if len(data) < member.size:
        raise CutShort(member.offset_data + len(data))
    return data
