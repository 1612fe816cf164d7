"""Decoding of picture files: PNG, JPEG, TIFF and the like, at their full bit depth."""

from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import UnreadableFilm, needs_packages
from .containers import HEAD, JPEG, PNG, TIFF, is_heif, why_no_film
from .limits import TOO_MANY_PIXELS, Allowance
from .streams import check_stream

# Pillow knows more formats, but some of those start other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM", "AVIF")
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N"}
# Peak memory for each byte of the decoded samples. Some codecs keep whole planes of their own.
_COPIES, _CODEC_COPIES = 4, {"JPEG2000": 10, "WEBP": 7, "AVIF": 7, "HEIF": 7}
_MOST_PAGES = 100
_PREVIEW_AREA = 0.8  # A page under this share of the largest is a preview of it.
# EXIF orientation -> (transpose, row step, column step)
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def decode_picture(data: bytes, allowance: Allowance) -> np.ndarray:
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise UnreadableFilm(f"it is {TOO_MANY_PIXELS}") from None
    except UnidentifiedImageError:
        if data.startswith(TIFF):
            return _decode_tiff(data, allowance)
        if is_heif(data):
            return _decode_heif(data, allowance)
        if data.startswith((PNG, JPEG)):
            raise UnreadableFilm("the file is damaged or cut off in its header") from None
        raise why_no_film(data[:HEAD]) from None
    if image.format == "TIFF" and not _is_simple_tiff(image):
        return _decode_tiff(data, allowance)
    # A phone's JPEG may carry previews, which are not frames.
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    deep_colour = image.format == "PNG" and data[24] == 16 and image.mode in ("LA", "RGB", "RGBA")
    allowance.claim_picture(image.height, image.width, _pixel_bytes(image), frames)
    if image.format == "JPEG2000":
        check_stream(data, image.height, image.width, allowance)
    if deep_colour:
        return _decode_deep_png(data, image.getexif().get(ExifTags.Base.Orientation, 1))
    return image_samples(image, allowance)


def image_samples(image: Image.Image, allowance: Allowance) -> np.ndarray:
    """A Pillow image's samples, upright. `convert("RGB")` would clip a 16-bit film to white."""
    allowance.claim_picture(image.height, image.width, _pixel_bytes(image))
    image.load()  # Pillow turns a TIFF upright as it loads, and then drops the tag.
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)


def _pixel_bytes(image: Image.Image) -> int:
    sample_bytes = {"1": 1, "L": 1, "RGB": 3, "P": 3}.get(image.mode, 2 if ";" in image.mode else 4)
    progressive = 2 * bool(image.info.get("progressive"))
    return sample_bytes * (_CODEC_COPIES.get(image.format or "", _COPIES) + progressive)


def _decode_deep_png(data: bytes, orientation: int) -> np.ndarray:
    """Pillow keeps only the top 8 bits of 16-bit colour: 4 bits of a 12-bit film."""
    try:
        from imagecodecs import png_decode
    except ImportError:
        raise needs_packages("a 16-bit colour PNG", "imagecodecs") from None
    return _turn_upright(png_decode(data), orientation)


def _decode_heif(data: bytes, allowance: Allowance) -> np.ndarray:
    try:
        from pi_heif import open_heif
    except ImportError:
        raise needs_packages("HEIC", "pi-heif") from None
    heif = open_heif(BytesIO(data), convert_hdr_to_8bit=False)
    (width, height), depth = heif.size, -(-heif.info["bit_depth"] // 8)
    allowance.claim_picture(height, width, 3 * depth * _CODEC_COPIES["HEIF"], len(heif))
    return np.array(heif)[:, :width]


def _is_simple_tiff(image: Any) -> bool:
    """One page of 8 bits or fewer, in strips: Pillow reads that rightly."""
    tags = image.tag_v2
    deep = max(tags.get(ExifTags.Base.BitsPerSample, [8])) > 8
    elaborate = ExifTags.Base.SubIFDs in tags or ExifTags.Base.TileWidth in tags
    return not (deep or elaborate or image.is_animated)


def _decode_tiff(data: bytes, allowance: Allowance) -> np.ndarray:
    try:
        import tifffile
    except ImportError:
        raise needs_packages("this TIFF", "tifffile imagecodecs") from None
    with tifffile.TiffFile(BytesIO(data)) as tiff:
        page, frames = _main_page(tiff)
        if page.samplesperpixel > 4:
            raise UnreadableFilm(f"it has {page.samplesperpixel} channels, and a film at most 4")
        colours = tifffile.PHOTOMETRIC
        pixel_bytes = max(8, 3 * page.samplesperpixel * page.dtype.itemsize)
        allowance.claim_picture(page.imagelength, page.imagewidth, pixel_bytes, frames)
        allowance.claim(page.tilelength * page.tilewidth * page.tiledepth * pixel_bytes)
        _check_segments(page, data, allowance)
        if page.photometric in (colours.PALETTE, colours.SEPARATED, colours.CIELAB):
            image = Image.open(BytesIO(data), formats=["TIFF"])
            image.seek(page.index)
            return image_samples(image, allowance)
        samples = page.asarray()
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        if page.photometric == colours.MINISWHITE:
            samples = -samples if samples.dtype.kind == "f" else ~samples
        return _turn_upright(samples, page.tags.valueof("Orientation", 1))


def _main_page(tiff: Any) -> tuple[Any, int]:
    """The largest page, and the number of frames. Scanners put previews before and after it."""
    pages = list(islice(tiff.pages, _MOST_PAGES))
    pages += [inner for page in pages for inner in islice(page.pages or (), _MOST_PAGES)]
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    areas = [page.imagelength * page.imagewidth for page in pages]
    main = pages[areas.index(max(areas))]
    return main, main.imagedepth * sum(area > _PREVIEW_AREA * max(areas) for area in areas)


def _check_segments(page: Any, data: bytes, allowance: Allowance) -> None:
    """A segment in a picture codec has a size of its own. The others are cut to the page's."""
    codec = getattr(page.compression, "name", str(page.compression))
    if "JPEG" in codec and "JPEGX" not in codec:
        height = max(page.imagelength, page.tilelength, page.rowsperstrip)
        for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            segment = data[start : start + length]
            if segment:
                check_stream(segment, height, max(page.imagewidth, page.tilewidth), allowance)
    elif not any(
        name in codec for name in ("NONE", "LZW", "DEFLATE", "PACKBITS", "ZSTD", "LZMA", "CCITT")
    ):
        raise UnreadableFilm(f"it is a TIFF compressed with {codec}: save it with LZW or Deflate")


def _turn_upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    transpose, row_step, column_step = _ORIENTATIONS.get(orientation, (False, 1, 1))
    return (samples.swapaxes(0, 1) if transpose else samples)[::row_step, ::column_step]
