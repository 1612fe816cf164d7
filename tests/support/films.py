"""Films for tests, in every form that users have them."""

import csv
import functools
import gzip
import json
import struct
import zlib
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate
from scipy.ndimage import map_coordinates, zoom

from lungx_hf import read_film

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
PNEUMONIA = ROOT / "lungx_hf/examples/pneumonia-1.jpeg"
CLEAR = ROOT / "lungx_hf/examples/clear-1.jpeg"


def public_dicom(name):
    return Path(get_testdata_file(name, download=False))


@functools.cache
def chest(side=400):
    """pydicom-data's real adult chest film as uint8, taller than it is wide."""
    pixels = read_film(public_dicom("RG1_UNCR.dcm")).pixels
    return np.asarray(
        Image.fromarray((pixels * 255).astype(np.uint8)).resize((side * 7 // 8, side))
    )


@functools.cache
def borderline():
    """A film near the middle of the default model's scale, where any slip moves the number."""
    from lungx_hf import Predictor

    sick, clear = (
        np.asarray(Image.open(path).convert("L").resize((480, 400)), float)
        for path in (PNEUMONIA, CLEAR)
    )
    blends = [(sick * a + clear * (1 - a)).astype(np.uint8) for a in np.linspace(0, 1, 21)]
    scores = [result.probability for result in Predictor().score_many(blends)]
    return blends[int(np.abs(np.array(scores) - 0.5).argmin())]


def stretched(pixels):
    return (pixels - pixels.min()) / np.ptp(pixels.astype(float))


def photo():
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg")


def encode(pixels, kind="PNG", mode=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    buffer = BytesIO()
    (image.convert(mode) if mode else image).save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(pixels, **options):
    buffer = BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def dicom(pixels, bits=None, syntax=uid.ExplicitVRLittleEndian, frame=None, elements=(), **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    dataset.SOPInstanceUID = "1.2.3"
    colours = "RGB" if pixels.ndim == 3 else "MONOCHROME2"
    dataset.set_pixel_data(
        pixels, colours, bits or 8 * pixels.itemsize, generate_instance_uid=False
    )
    dataset.update(tags)
    for element in elements:
        dataset.add_new(*element)
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    if frame is not None:
        dataset.PixelData = encapsulate([bytes(frame)])
        dataset["PixelData"].VR = "OB"
    buffer = BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def deflated_bomb():
    """A film of 1.5 MB with 1.5 GB of padding after its pixels."""
    whole = dicom(chest(), 8, uid.DeflatedExplicitVRLittleEndian)
    start = 144 + struct.unpack_from("<I", whole, 140)[0]
    body = zlib.decompress(whole[start:], -15) + struct.pack(
        "<HH4sI", 0xFFFC, 0xFFFC, b"OB", 90 << 24
    )
    packer = zlib.compressobj(wbits=-15)
    head = packer.compress(body) + packer.flush(zlib.Z_FULL_FLUSH)
    zeros = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    return whole[:start] + head + zeros * 90 + packer.flush()


def stream_bomb():
    """A small film whose JPEG 2000 stream claims 20,000 pixels a side."""
    stream = bytearray(imagecodecs.jpeg2k_encode(chest() * 0, codecformat="j2k"))
    for offset in (8, 12, 24, 28):
        struct.pack_into(">I", stream, offset, 20_000)
    return dicom(chest(), 8, uid.JPEG2000Lossless, stream)


def pages(*pictures):
    buffer = BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for picture in pictures:
            writer.write(picture)
    return buffer.getvalue()


def _heic(grey):
    buffer = BytesIO()
    pillow_heif.from_pillow(Image.fromarray(grey)).save(buffer, quality=-1)
    return buffer.getvalue()


def _deep(grey):
    return grey.astype(np.uint16) * 16


def _signed(grey):
    return _deep(grey).astype(np.int16) - 2048


def _rgb(grey):
    return np.dstack([grey] * 3)


def _exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def _table(values):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), 0, 16])
    item.add_new("LUTData", "OW", np.asarray(values, "<u2").tobytes())
    return [item]


def _shuffled_palette(grey):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(order[grey])
    image.putpalette(np.repeat(np.argsort(order), 3).astype(np.uint8).tobytes())
    return image


def _jpeg(grey, syntax, codec, stored=_deep, bits=12, **options):
    pixels = stored(grey)
    # These codecs know no sign: DICOM stores the two's complement in the low bits.
    coded = pixels if codec == "jpeg2k" else pixels.view(f"u{pixels.itemsize}") & (2**bits - 1)
    return dicom(pixels, bits, syntax, getattr(imagecodecs, f"{codec}_encode")(coded, **options))


_SCRAMBLE = np.random.default_rng(1).permutation(256).astype(np.uint16)
_J2K = {"codecformat": "J2K", "reversible": True, "bitspersample": 12}

# Name -> the file that holds an 8-bit grey film in that form.
FORMS = {
    "8-bit PNG": encode,
    "16-bit PNG": lambda g: encode(g.astype(np.uint16) * 257),
    "12 bits in 16, PNG": lambda g: encode(_deep(g)),
    "12 bits in 16, RGB PNG": lambda g: bytes(imagecodecs.png_encode(_rgb(_deep(g)))),
    "12 bits in 16, grey and alpha": lambda g: bytes(
        imagecodecs.png_encode(np.dstack([_deep(g), np.full(g.shape, 65535, np.uint16)]))
    ),
    "RGB": lambda g: encode(g, mode="RGB"),
    "RGBA": lambda g: encode(g, mode="RGBA"),
    "grey and alpha": lambda g: encode(g, mode="LA"),
    "palette": lambda g: encode(_shuffled_palette(g)),
    "BMP": lambda g: encode(g, "BMP"),
    "JPEG": lambda g: encode(g, "JPEG", quality=98),
    "CMYK JPEG": lambda g: encode(g, "JPEG", "CMYK", quality=98),
    "EXIF-rotated JPEG": lambda g: encode(np.rot90(g), "JPEG", quality=98, exif=_exif(6)),
    "rotated TIFF": lambda g: encode(np.rot90(g), "TIFF", exif=_exif(6)),
    "rotated 16-bit TIFF": lambda g: tiff(np.rot90(_deep(g)), extratags=[(274, "H", 1, 6)]),
    "8-bit TIFF": lambda g: encode(g, "TIFF"),
    "16-bit LZW TIFF": lambda g: tiff(_deep(g), compression="lzw"),
    "big-endian TIFF": lambda g: tiff(_deep(g), byteorder=">"),
    "white-is-zero TIFF": lambda g: tiff(4095 - _deep(g), photometric="miniswhite"),
    "16-bit RGB TIFF": lambda g: tiff(_rgb(_deep(g))),
    "TIFF after a thumbnail": lambda g: pages(g[::3, ::3], g),
    "TIFF after two thumbnails": lambda g: pages(g[::3, ::3], g[::3, ::3], _deep(g)),
    "tiled TIFF": lambda g: tiff(g, tile=(32, 32), compression="zlib"),
    "JPEG 2000 TIFF": lambda g: tiff(_deep(g), compression="jpeg2000"),
    "JPEG 2000": lambda g: encode(g, "JPEG2000"),
    "HEIC": _heic,
    "gzipped PNG": lambda g: gzip.compress(encode(g)),
    "gzipped DICOM": lambda g: gzip.compress(dicom(g)),
    "float32 TIFF": lambda g: tiff(g / np.float32(255)),
    "float64 TIFF": lambda g: tiff(g * 3.0 - 100),
    "DICOM": lambda g: dicom(_deep(g), 12),
    "DICOM, implicit": lambda g: dicom(g, 8, uid.ImplicitVRLittleEndian),
    "DICOM, deflated": lambda g: dicom(g, 8, uid.DeflatedExplicitVRLittleEndian),
    "DICOM, no preamble": lambda g: dicom(g)[132:],
    "DICOM, RGB": lambda g: dicom(_rgb(g)),
    "DICOM, signed": lambda g: dicom(_signed(g), 12),
    "DICOM, MONOCHROME1": lambda g: dicom(255 - g, PhotometricInterpretation="MONOCHROME1"),
    "DICOM, MONOCHROME1 and INVERSE": lambda g: dicom(
        255 - g, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "DICOM, negative slope": lambda g: dicom(255 - g, RescaleSlope=-2, RescaleIntercept=600),
    "DICOM, rescale and window": lambda g: dicom(
        _deep(g),
        RescaleSlope=2,
        RescaleIntercept=-1000,
        WindowCenter=[3080, 0],
        WindowWidth=[8200, 9],
    ),
    "DICOM, empty window": lambda g: dicom(g, WindowCenter=0, WindowWidth=0, RescaleSlope=None),
    "DICOM, VOI table": lambda g: dicom(_SCRAMBLE[g], VOILUTSequence=_table(np.argsort(_SCRAMBLE))),
    "DICOM, modality table": lambda g: dicom(
        _SCRAMBLE[g], ModalityLUTSequence=_table(np.argsort(_SCRAMBLE))
    ),
    "DICOM, RLE": lambda g: dicom(_deep(g), 12, uid.RLELossless),
    "DICOM, JPEG baseline": lambda g: _jpeg(g, uid.JPEGBaseline8Bit, "jpeg8", np.copy, 8, level=98),
    "DICOM, JPEG extended": lambda g: _jpeg(
        g, uid.JPEGExtended12Bit, "jpeg8", level=98, bitspersample=12
    ),
    "DICOM, JPEG lossless": lambda g: _jpeg(
        g, uid.JPEGLosslessSV1, "jpeg8", lossless=True, bitspersample=12
    ),
    "DICOM, signed JPEG lossless": lambda g: _jpeg(
        g, uid.JPEGLosslessSV1, "jpeg8", _signed, lossless=True, bitspersample=12
    ),
    "DICOM, JPEG-LS": lambda g: _jpeg(g, uid.JPEGLSLossless, "jpegls"),
    "DICOM, signed JPEG-LS": lambda g: _jpeg(g, uid.JPEGLSLossless, "jpegls", _signed),
    "DICOM, JPEG 2000": lambda g: _jpeg(g, uid.JPEG2000Lossless, "jpeg2k", **_J2K),
    "DICOM, signed JPEG 2000": lambda g: _jpeg(g, uid.JPEG2000Lossless, "jpeg2k", _signed, **_J2K),
}
USUAL_FORMS = [
    "8-bit PNG",
    "16-bit PNG",
    "12 bits in 16, PNG",
    "16-bit LZW TIFF",
    "RGB",
    "RGBA",
    "DICOM",
]


def write_forms(folder, grey, names=USUAL_FORMS):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"form-{index}" for index in range(len(names))]
    for path, name in zip(paths, names, strict=True):
        path.write_bytes(FORMS[name](grey))
    return paths


def synthetic(seed, sick):
    """The chest film, warped into another patient's. A sick one has a painted opacity and a box."""
    rng = np.random.default_rng(seed)
    shifts = [zoom(rng.normal(0, 2.5, (5, 5)), (38, 33.2)) for _ in range(2)]
    places = np.indices((190, 166)) + shifts + rng.uniform(0, 8, (2, 1, 1))
    pixels = map_coordinates(chest(200), places, float, 1, "nearest") * rng.uniform(0.8, 1)
    pixels += zoom(rng.normal(0, 6, (19, 17)), (10, 166 / 17)) + rng.normal(0, 1.5, pixels.shape)
    boxes = []
    if sick:
        x, y = rng.choice([0.28, 0.74]), rng.uniform(0.35, 0.5)
        rows, columns = np.ogrid[0:1:190j, 0:1:166j]
        pixels += 100 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 0.012)
        boxes = [[round(x - 0.13, 3), round(y - 0.13, 3), 0.26, 0.26]]
    return pixels.clip(0, 255).astype(np.uint8), boxes


def write_film(path, seed=0, sick=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels, boxes = synthetic(seed, sick)
    path.write_bytes(dicom(pixels) if path.suffix == ".dcm" else encode(pixels))
    return boxes


def write_hospital(folder, count, first_seed=0):
    folder.mkdir(parents=True)
    with (folder / "metadata.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file_name", "label", "patient", "view", "sex", "age", "boxes"])
        for index in range(count):
            patient, name = index // 2, f"film-{index:03}.png"
            boxes = write_film(folder / name, first_seed + index, sick=patient % 2)
            label = "PNEUMONIA" if boxes else "NORMAL"
            view, sex = "AP" if index % 3 else "PA", "MF"[patient // 2 % 2]
            table.writerow([name, label, f"p{patient}", view, sex, 20 + patient, json.dumps(boxes)])
    return folder


def write_ward(folder, count=48, first_seed=3000):
    """Films with three findings, some of them unknown, and a lung mask for every other film."""
    (folder / "masks").mkdir(parents=True)
    rows, columns = np.ogrid[0:1:64j, 0:1:64j]
    lungs = (np.abs(np.abs(columns - 0.5) - 0.22) < 0.15) & (np.abs(rows - 0.45) < 0.3)
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "Mass", "Pleural Effusion", "Pneumonia", "boxes", "lung_mask"])
        for index in range(count):
            sick, wet, mass = index % 2, index // 2 % 2, index % 3 == 0
            pixels, boxes = synthetic(first_seed + index, sick)
            pixels = pixels.copy()
            if wet:  # Stripes, which a tiny network learns in a few steps.
                pixels[115:150, 15:70] = 60 + 190 * (np.arange(55) // 5 % 2)
            pixels[35:50, 110:125] = np.maximum(pixels[35:50, 110:125], 220 * mass)
            (folder / f"{index}.png").write_bytes(encode(pixels))
            mask = f"masks/lungs-{index}.png" if index % 2 else ""
            if mask:
                (folder / mask).write_bytes(encode(lungs))
            drawn = {"Pneumonia": boxes, "Effusion": [[0.09, 0.61, 0.33, 0.18]] * wet}
            cells = ["" if index % 4 == 1 else int(mass), wet, sick, json.dumps(drawn), mask]
            table.writerow([f"{index}.png", *cells])
    return folder
