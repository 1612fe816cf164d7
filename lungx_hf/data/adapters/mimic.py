"""MIMIC-CXR-JPG (Johnson et al., 2019), as PhysioNet serves it. Its labels belong to studies."""

from pathlib import Path

from ...films.folders import walk
from .. import values
from ..labels import Labelling
from ..schema import Collection, Record
from ..tables import Row, find_table, read_table, tables_in
from . import chexpert

REQUIRED = {"patient": ("subject_id",), "study": ("study_id",), "No Finding": ("No Finding",)}
_FILM = {"film": ("dicom_id",)}
_FRONTAL = ("PA", "AP", None)  # A film of unknown view is left to the film check.


def load(root: Path, labelling: Labelling) -> Collection | None:
    # By name, CheXpert's labeller comes before NegBio's.
    return load_tables(tables_in(root), root, labelling)


def load_tables(paths: list[Path], root: Path, labelling: Labelling) -> Collection | None:
    if not (root / "files").is_dir():
        return None
    if not (
        labels := next(
            filter(None, (read_table(p, REQUIRED, chexpert.FINDINGS) for p in paths)), None
        )
    ):
        return None
    views = find_table(root, _FILM | {"view": ("ViewPosition",)})
    splits = find_table(root, _FILM | {"split": ("split",)})
    view_of = dict(views.parse(lambda r: (r["film"], values.view(r["view"]))) if views else ())
    split_of = dict(splits.parse(lambda r: (r["film"], values.split(r["split"]))) if splits else ())

    def parse(row: Row) -> list[Record]:
        patient, study = (values.patient(row[name]) or "" for name in ("patient", "study"))
        folder = root / "files" / f"p{patient[:2]}" / f"p{patient}" / f"s{study}"
        record = chexpert.parse_labels(row, labelling, "MIMIC-CXR")
        record |= {"source": "mimic", "patient": patient}
        films = [path for path in walk(folder) if path.suffix.lower() in (".jpg", ".png", ".dcm")]
        return [
            record
            | {"film": path, "view": view_of.get(path.stem), "split": split_of.get(path.stem)}
            for path in films
        ] or [record | {"film": None, "view": None}]

    records = [record for study in labels.parse(parse) for record in study]
    used = [record for record in records if record["view"] in _FRONTAL]
    notes = [table.describe() for table in (labels, views, splits) if table]
    return Collection.of_downloaded(root, used, notes + chexpert.left_out(len(records) - len(used)))
