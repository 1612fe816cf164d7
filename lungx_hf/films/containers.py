"""Knowing a file by its first bytes, and inflating it within a limit."""

import zlib

from ..errors import FilmError, NotAPicture, UnreadableFilm
from .limits import MAX_BYTES, Allowance

HEAD = 512  # Bytes that are enough to know any format here.
GZIP, RAW_DEFLATE = 16 + zlib.MAX_WBITS, -zlib.MAX_WBITS
# A film's noise keeps it from deflating far, so only a bomb passes both of these.
_ALWAYS_INFLATED, _GREATEST_RATIO = 64 * 2**20, 20
PNG, JPEG, J2K = b"\x89PNG", b"\xff\xd8\xff", b"\xff\x4f\xff\x51"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURES = (PNG, JPEG, J2K, *TIFF, b"BM", b"GIF8", b"RIFF", b"\0\0\0\x0cjP  ", b"P2", b"P5", b"P6")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_VOLUME = "it is a {} file: save the film as a 16-bit PNG or TIFF, with SimpleITK or 3D Slicer"


def is_dicom(head: bytes) -> bool:
    """By the magic word or, in old exports without a preamble, by the first element's tag."""
    return head[128:132] == b"DICM" or (head[:2] in (b"\x02\0", b"\x08\0") and head[3:4] == b"\0")


def is_heif(head: bytes) -> bool:
    return head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS


def is_gzip(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b\x08")


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\3\4", b"PK\5\6"))


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def may_be_archive(head: bytes) -> bool:
    packed = is_zip(head) or is_gzip(head) or head.startswith((b"BZh", b"\xfd7zXZ"))
    return is_tar(head) or (packed and not is_dicom(head))


def may_be_film(head: bytes) -> bool:
    return is_dicom(head) or head.startswith(_PICTURES) or is_heif(head) or head[8:12] == b"avif"


def why_no_film(head: bytes) -> FilmError:
    """A medical image that is not read is an error. Anything else may lie in a folder of films."""
    if head[344:348] in (b"n+1\0", b"ni1\0") or head[4:8] in (b"n+2\0", b"ni2\0"):
        return UnreadableFilm(_VOLUME.format("NIfTI"))
    if head.lstrip().startswith((b"ObjectType", b"NDims")) or b"\nNDims" in head:
        return UnreadableFilm(_VOLUME.format("MetaImage"))
    if head.startswith(b"NRRD"):
        return UnreadableFilm(_VOLUME.format("NRRD"))
    if b"%PDF-" in head:
        return NotAPicture("it is a PDF: take its picture out with `pdfimages -png FILE.pdf film`")
    if head.startswith((b"7z\xbc\xaf", b"Rar!")):
        return UnreadableFilm("it is a 7z or RAR archive, and only zip and tar are read: unpack it")
    if not head:
        return NotAPicture("the file is empty")
    return NotAPicture("it is not a DICOM, PNG, JPEG, TIFF or other picture file")


def gunzip(data: bytes, allowance: Allowance) -> bytes:
    """Only a film is inflated beyond its first bytes."""
    head = zlib.decompressobj(GZIP).decompress(data[: 2**17], HEAD)
    if not may_be_film(head):
        raise why_no_film(head)
    return inflate(data, GZIP, allowance)


def inflation_limit(packed_size: int) -> int:
    return min(MAX_BYTES, max(_ALWAYS_INFLATED, _GREATEST_RATIO * packed_size))


def inflate(data: bytes, wrapping: int, allowance: Allowance) -> bytes:
    limit = inflation_limit(len(data))
    room, parts = limit, []
    while data:
        stream = zlib.decompressobj(wrapping)
        while not stream.eof:
            parts.append(stream.decompress(data, 2**24))
            data, room = stream.unconsumed_tail, room - len(parts[-1])
            if room < 0:
                raise UnreadableFilm(f"it inflates past its limit of {limit // 2**20} MB")
            if not (parts[-1] or stream.eof):
                raise UnreadableFilm("the compressed file is cut off")
            allowance.claim(2 * (limit - room))
        # bgzip writes many members, one after the other.
        data = stream.unused_data if wrapping == GZIP and is_gzip(stream.unused_data) else b""
    return b"".join(parts)
