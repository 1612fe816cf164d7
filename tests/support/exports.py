"""Exports as a PACS writes them."""

import tarfile
import zipfile
from io import BytesIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.fileset import FileSet

from tests.support import films

NAME, MRN = "Yamada^Tarou=山田^太郎", "0048151623"
UID_ROOT = "1.2.826.0.1.3680043.8.498.4242"


def film_pixels(sick, number=0):
    picture = Image.open(films.PNEUMONIA if sick else films.CLEAR).convert("L")
    return np.asarray(picture.resize((420 + 4 * number, 360)))[number:]


def study_tags(study, film=1, patient=None, date="20260304"):
    return {
        "PatientID": patient or f"{MRN}{study}",
        "PatientName": NAME,
        "SpecificCharacterSet": ["", "ISO 2022 IR 87"],
        "AccessionNumber": f"00{7150 + study}",
        "StudyInstanceUID": f"{UID_ROOT}.{study}",
        "SeriesInstanceUID": f"{UID_ROOT}.{study}.{film}",
        "SOPInstanceUID": f"{UID_ROOT}.{study}.{film}.1",
        "StudyDate": date,
        "StudyTime": "101500",
        "StudyID": str(study),
        "Modality": "DX",
        "SeriesNumber": film,
        "InstanceNumber": 1,
    }


def film_of(study, sick, film=1, **tags):
    return films.dicom(film_pixels(sick, 2 * study + film), **study_tags(study, film) | tags)


def write_export(folder):
    """Study 1 has a clear and a sick film, 2 and 3 a clear and a sick one, and 4 a side view alone."""
    files = [film_of(1, False), film_of(1, True, 2), film_of(2, False), film_of(3, True)]
    files += [film_of(3, False, 2, ViewPosition="LL"), film_of(4, False, ViewPosition="LL")]
    report = pydicom.dcmread(films.public_dicom("test-SR.dcm"))
    report.update(study_tags(2, 9) | {"Modality": "SR"})
    disc = FileSet()
    for dataset in (*(pydicom.dcmread(BytesIO(file)) for file in files), report):
        disc.add(dataset)
    disc.write(folder)
    (folder / "README.TXT").write_text("Exported for research.")
    return folder


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def pack(path, entries):
    """A zip or a tar, by the path's ending."""
    entries = entries.items() if isinstance(entries, dict) else entries
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in entries:
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as archive:
        for name, content in entries:
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, BytesIO(content))
    return path


def write_workbook(path, rows, sheet="Labels"):
    if path.suffix == ".xls":
        import xlwt

        cells = (book := xlwt.Workbook()).add_sheet(sheet)
        for y, row in enumerate(rows):
            for x, cell in enumerate(row):
                cells.write(y, x, cell)
        book.save(path)
    else:
        import pandas as pd

        cells = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
        cells.to_excel(path, sheet_name=sheet, header=False, index=False)
    return path


SOURCES = {
    "monochrome1": lambda: films.dicom(
        255 - film_pixels(True), PhotometricInterpretation="MONOCHROME1", **study_tags(1)
    ),
    "compressed": lambda: films.dicom(film_pixels(False), 8, uid.RLELossless, **study_tags(2)),
    "bare": lambda: films.dicom(
        film_pixels(True), **{k: v for k, v in study_tags(3).items() if k.endswith("UID")}
    ),
}
