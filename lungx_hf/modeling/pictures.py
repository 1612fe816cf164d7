"""Decoding of picture files: PNG, JPEG, TIFF and the like, at their full bit depth."""

from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .errors import NotAPicture, UnreadableFilm, needs_packages
from .pixels import MAX_PIXELS, check_extent

# Pillow knows more formats, but some of those start other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM", "AVIF")
_PNG, _JPEG = b"\x89PNG", b"\xff\xd8\xff"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N"}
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


def decode_picture(data: bytes) -> np.ndarray:
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise UnreadableFilm(f"it is past the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        if data.startswith(_TIFF):
            return _decode_deep_tiff(data)
        if data.startswith((_PNG, _JPEG)):
            raise UnreadableFilm("the file is damaged or cut off in its header") from None
        raise NotAPicture("it is not a DICOM, PNG, JPEG, TIFF or other picture file") from None
    tags = getattr(image, "tag_v2", {})
    if max(tags.get(ExifTags.Base.BitsPerSample, [8])) > 8:
        return _decode_deep_tiff(data)
    check_extent(image.height, image.width, _count_frames(image))
    if image.format == "PNG" and data[24] == 16 and image.mode in ("LA", "RGB", "RGBA"):
        return _decode_deep_png(data, image.getexif().get(ExifTags.Base.Orientation, 1))
    return image_samples(image)


def image_samples(image: Image.Image) -> np.ndarray:
    """A Pillow image's samples, upright. `convert("RGB")` would clip a 16-bit film to white."""
    check_extent(image.height, image.width)
    image.load()  # Pillow turns a TIFF upright as it loads, and then drops the tag.
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)


def _count_frames(image: Image.Image) -> int:
    """A phone's JPEG and a scanner's TIFF may carry previews, which are not frames."""
    frames = getattr(image, "n_frames", 1)
    if frames == 1 or image.format == "MPO":
        return 1
    size = image.size
    image.seek(1)
    has_previews = image.size != size
    image.seek(0)
    return 1 if has_previews else frames


def _decode_deep_png(data: bytes, orientation: int) -> np.ndarray:
    """Pillow keeps only the top 8 bits of 16-bit colour: 4 bits of a 12-bit film."""
    try:
        from imagecodecs import png_decode
    except ImportError:
        raise needs_packages("a 16-bit colour PNG", "imagecodecs") from None
    return _turn_upright(png_decode(data), orientation)


def _decode_deep_tiff(data: bytes) -> np.ndarray:
    try:
        import tifffile
    except ImportError:
        raise needs_packages("a TIFF of over 8 bits", "tifffile imagecodecs") from None
    with tifffile.TiffFile(BytesIO(data)) as tiff:
        page = tiff.pages.first
        frames = sum(other.shape == page.shape for other in tiff.pages)
        check_extent(page.imagelength, page.imagewidth, frames * page.imagedepth)
        if page.samplesperpixel > 4:
            raise UnreadableFilm(f"it has {page.samplesperpixel} channels, and a film at most 4")
        samples = page.asarray()
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            samples = -samples.astype(np.float32)
        return _turn_upright(samples, page.tags.valueof("Orientation", 1))


def _turn_upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    transpose, row_step, column_step = _ORIENTATIONS.get(orientation, (False, 1, 1))
    return (samples.swapaxes(0, 1) if transpose else samples)[::row_step, ::column_step]
