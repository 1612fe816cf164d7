"""Label tables that name their rows by ids."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from lungx_hf import LungXError
from lungx_hf.data.collections import load_collection
from lungx_hf.data.labels import Labelling
from lungx_hf.data.spreadsheet_ids import DateColumn, IdColumn
from tests.support import exports, films
from tests.support.exports import MRN, UID_ROOT, film_of, pack, write_workbook

LONG = "1234567890123456"
EXPECTED = {"1": {"PNEUMONIA": 1}, "2": {"PNEUMONIA": 0}}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    entries = {
        "1": film_of(1, True),
        "2": film_of(2, False, StudyDate="20260325"),
        "long": film_of(3, True, AccessionNumber=LONG),
        "same day": film_of(4, True, PatientID=f"{MRN}3"),
    }
    return pack(tmp_path_factory.mktemp("export") / "export.zip", entries)


def load(export, table):
    collection = load_collection(table, Labelling(films=str(export)))
    found = collection.table()
    reasons = [row["why"] for row in collection.unmatched if row.get("accession") is not None]
    return dict(zip(found.name, found.labels, strict=True)), reasons, collection.notes[-1]


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_each_kind_of_workbook_with_a_title_and_lost_zeros(export, tmp_path, ending):
    rows = [["Chest audit"], [""], ["Accession No.", "Pneumonia"], [7151, "yes"], [7152, 0], [9, 1]]
    labels, reasons, note = load(export, write_workbook(tmp_path / f"labels.{ending}", rows))
    assert labels == EXPECTED and reasons == ["no film has its accession"]
    assert "2 of 3 rows matched 2 of 4 films" in note


@pytest.mark.parametrize(
    "rows",
    [
        [["Study UID"], [f"{UID_ROOT}.1"], [f"{UID_ROOT}.2"]],
        [["SOPInstanceUID"], [f"{UID_ROOT}.1.1.1"], [f"{UID_ROOT}.2.1.1"]],
        [["ACC #", "Patient"], ["'007151", "Ada"], ["7152.0", "Grace"]],
        [["MRN", "Exam date"], [f"{MRN}1", "04/03/2026"], [f"{MRN}2", "25/03/2026"]],
        [["MRN", "Exam date"], [f"{MRN}1", "3/4/26 10:15"], [f"{MRN}2", "3/25/26"]],
        [["Patient", "Patient ID", "Date"], ["A", int(f"{MRN}1"), datetime(2026, 3, 4)], ["B", f"{MRN}2", "25 Mar 2026"]],
        [["Accession", "Study UID"], ["007151", ""], ["", f"{UID_ROOT}.2"]],
    ],
)  # fmt: skip
def test_each_kind_of_key(export, tmp_path, rows):
    rows = [
        [*row, label] for row, label in zip(rows, ("Label", "Pneumonia", "Normal"), strict=True)
    ]
    (tmp_path / "labels.csv").write_text("\n".join(";".join(map(str, row)) for row in rows))
    for table in (tmp_path / "labels.csv", write_workbook(tmp_path / "labels.xlsx", rows)):
        assert load(export, table)[:2] == (EXPECTED, [])


@pytest.mark.parametrize(
    ("lines", "matched", "reason"),
    [
        (["1.23E+15,,,1"], ["long"], None),
        (["1234567890123450,,,1"], ["long"], None),
        (["1.23E+15,,,1", "1.23E+15,,,1"], [], "shortened several ids"),
        (["7152,,,1", "7152,,,0"], [], "another label"),
        ([f",{MRN}3,2026-03-04,1"], [], "several of the patient's studies"),
        ([f",{MRN}3,March,1"], [], "is no date"),
        ([",,,1"], [], "has no id"),
        (["7152,,,equivocal"], ["2"], None),
    ],
)
def test_what_is_ambiguous_is_named_and_stops_nothing(export, tmp_path, lines, matched, reason):
    (table := tmp_path / "labels.csv").write_text(
        "\n".join(["accession,MRN,date,label", "7151,,,1", *lines])
    )
    labels, reasons, _ = load(export, table)
    assert list(labels) == ["1", *matched] and len(reasons) == (len(lines) if reason else 0)
    assert all(reason in each for each in reasons)
    assert ("equivocal" in lines[0]) == (labels.get("2") == {})


def test_no_match_at_all_says_where_to_point(tmp_path):
    (tmp_path / "labels.csv").write_text("accession,label\n1,1")
    with pytest.raises(LungXError, match=r"matches any of 0 DICOM films.*--films"):
        load_collection(tmp_path / "labels.csv")


def test_an_id_without_its_zeros_may_be_either_unless_the_column_keeps_them():
    assert IdColumn(["123"], ["123", "0123"]).meanings("123") == {"123", "0123"}
    assert IdColumn(["123", "0123"], ["123", "0123"]).meanings("123") == {"123"}
    assert not IdColumn([], ["123456789012"]).meanings("123456789010")
    assert DateColumn(["03/04/2026"]).meanings("03/04/2026") == {"20260403", "20260304"}


@given(st.lists(st.builds(lambda zeros, n: "0" * zeros + str(n), st.integers(0, 3), st.integers(1, 10**18)), min_size=1), st.integers(2, 14))  # fmt: skip
def test_a_mangled_id_always_has_its_own_among_its_meanings(ids, digits):
    number = int(ids[0])
    for cell in (str(number), f"{number:.{digits}E}", str(int(float(f"{number:.15g}")))):
        if len(cell) <= 16 or "E" in cell:
            assert ids[0] in IdColumn([cell], ids).meanings(cell)


def test_a_folder_or_an_archive_with_its_workbook_inside(export, tmp_path):
    rows = [["Accession", "Label"], [7151, 1], [7152, 0]]
    book = write_workbook(tmp_path / "labels.xlsx", rows)
    (tmp_path / "export.zip").write_bytes(export.read_bytes())
    assert list(load_collection(tmp_path).table().name) == ["export.zip/1", "export.zip/2"]
    entries = {"x/labels.xlsx": book.read_bytes(), "x/1": film_of(1, True), "x/2": film_of(2, 0)}
    assert list(load_collection(pack(tmp_path / "all.tar.gz", entries)).table().name) == ["1", "2"]


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_any_layout_is_read_from_an_archive(hospital, tmp_path, ending):
    packed = pack(tmp_path / f"hospital.{ending}", exports.contents(hospital))
    loose, inside = (load_collection(each).table().set_index("name") for each in (hospital, packed))
    assert inside.labels.to_dict() == loose.labels.to_dict()
    classes = {"set/NORMAL/a": films.CLEAR.read_bytes(), "set/PNEUMONIA/b": b""}
    table = load_collection(pack(tmp_path / f"classes.{ending}", classes)).table()
    assert list(table.labels) == [{"PNEUMONIA": 0}, {"PNEUMONIA": 1}]


def test_workbooks_that_cannot_be_used_say_why(tmp_path):
    (book := Workbook()).active.append(["file", "label"])
    book.active.append(["a.png", 1])
    book.copy_worksheet(book.active)
    book.save(tmp_path / "two.xlsx")
    book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "two.xlsx").read_bytes()[:900])
    for name, cause in (("two", "two sheets"), ("far", "far outside"), ("cut", "cannot be read")):
        with pytest.raises(LungXError, match=cause):
            load_collection(tmp_path / f"{name}.xlsx")
