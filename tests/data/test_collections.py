import csv
import gzip
import shutil

import datasets
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lungx_hf import LungXError
from lungx_hf.data.collections import load_collection
from lungx_hf.data.label_words import CHEXPERT_FINDINGS
from lungx_hf.data.labels import Labelling
from lungx_hf.data.schema import FEATURES, for_finding
from tests.support.films import encode, synthetic, write_film

FINDINGS = ("No Finding", *CHEXPERT_FINDINGS)
CLEAN = """file_name,label,patient,age,view,boxes
a.png,PNEUMONIA,7,40.5,AP,"[[0.1, 0.2, 0.3, 0.4]]"
b é.png,NORMAL,8,,PA,[]
"""


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def rows(path, *columns, **labelling):
    collection = load_collection(path, Labelling(**labelling))
    assert collection.films.features == FEATURES
    table = for_finding(collection.table().assign(film=list(collection.films["film"])), "PNEUMONIA")
    return list(
        table[list(columns)]
        .astype(object)
        .where(table.notna(), None)
        .itertuples(index=False, name=None)
    )


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    touch(root, "a.png", "b é.png")
    (root / "metadata.csv").write_text(CLEAN)
    return root, load_collection(root).films.to_list()


def test_a_clean_table(own):
    first, second = own[1]
    assert (first["patient"], first["age"], first["view"]) == ("7", 40.5, "AP")
    assert first["present"] == second["absent"] == ["PNEUMONIA"]
    assert first["boxes"] == [{"finding": "PNEUMONIA", "box": pytest.approx([0.1, 0.2, 0.3, 0.4])}]
    assert (second["present"], second["age"], second["boxes"]) == ([], None, [])


@given(
    separator=st.sampled_from(",;\t|"),
    case=st.sampled_from([str, str.upper, str.lower, str.title]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["Chest films, 2026"], []], [["sep=;"]]]),
    empty=st.sampled_from([[], [[]], [[""] * 6]]),
    padding=st.sampled_from(["", " "]),
    decimal=st.sampled_from(".,"),
)
def test_a_table_as_people_save_it(
    own, separator, case, encoding, newline, title, empty, padding, decimal
):
    root, expected = own
    header, *body = csv.reader(CLEAN.replace("40.5", f'"40{decimal}5"').splitlines())
    lines = [[padding + case(cell) + padding for cell in line] for line in (header, *body)]
    with (root / "metadata.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=newline)
        writer.writerows([*title, *empty, lines[0], lines[1], *empty, lines[2], *empty])
    assert load_collection(root).films.to_list() == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file_name,label\na.png,maybe", r"line 2: unknown label 'maybe': expected PNEUMONIA"),
        ("file_name,label\na.png,-1", "unknown label '-1'"),
        ("file_name,label\na.png,", "unknown label ''"),
        ("file_name,label\na.png,1\na.png,0", "line 3: 'a.png' is listed twice"),
        ("file_name,label,age\na.png,1,old", "the age 'old' is not a number"),
        ('file_name,label,boxes\na.png,1,"[[10, 20, 30, 40]]"', "as fractions of the film"),
        ("file_name,label,split\na.png,1,later", "unknown split 'later'"),
        ("file_name,label\na.png,1,0", "3 cells under 2 headings"),
        ("file_name,label,Label\na.png,1,0", "two columns are headed"),
        ('file_name,label,note\na.png,1,"open\nb.png,0,x', "ends inside a quote"),
        ("file_name,label,MRN\na.png,1,1.23E+15", "shortened the id '1.23E.15'"),
        ("file_name,verdict\na.png,good", "needs a header with a file column"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, table, message):
    touch(tmp_path, "a.png")
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(LungXError, match=message):
        load_collection(tmp_path)


def test_typography_does_not_change_a_value(tmp_path):
    touch(tmp_path, "墩朗 劣藉.png", "b.png")
    table = "file,label,patient\n墩朗\u00a0劣藉.png\0,\uff11,1\u00a0007\nb.png,0.0,01007"
    (tmp_path / "metadata.csv").write_text(table, "utf-8")
    assert rows(tmp_path, "name", "label", "patient") == [
        ("墩朗 劣藉.png", 1, "1007"),
        ("b.png", 0, "1007"),
    ]


def test_what_spreadsheets_add_changes_nothing(tmp_path):
    touch(tmp_path, "a.png", "b.png")
    (tmp_path / "labels.csv").write_text(
        "file,label,MRN\na.png,1,1.007E+03\nb.png,0,#REF!\nTotal,1,"
    )
    assert rows(tmp_path, "name", "patient") == [("a.png", "1007"), ("b.png", None)]


def test_own_words_for_labels(tmp_path):
    touch(tmp_path, "COVID/a.png", "Normal/b.png")
    assert rows(tmp_path, "label", positive_labels=["covid"]) == [(1,), (0,)]


def test_blank_ages_in_one_split_only(tmp_path):
    for split, age in (("train", ""), ("val", "40")):
        touch(tmp_path, f"{split}/a.png")
        (tmp_path / split / "metadata.csv").write_text(f"file_name,label,age\na.png,1,{age}")
    assert rows(tmp_path, "split", "age") == [("train", None), ("validation", 40)]


def test_splits_without_classes_do_not_become_labels(tmp_path):
    touch(tmp_path, "train/a.png", "test/b.png")
    with pytest.raises(LungXError, match=r"(?s)no known layout.*class folders"):
        load_collection(tmp_path)


def test_kaggles_kermany_archive_counts_each_film_once(tmp_path):
    names = ["train/NORMAL/NORMAL2-IM-1-0001.jpeg", "test/PNEUMONIA/person1_virus_6.jpeg"]
    for copy in ("chest_xray", "chest_xray/chest_xray", "chest_xray/__MACOSX/chest_xray"):
        touch(tmp_path / copy, *names, "train/NORMAL/.DS_Store", ".DS_Store")
    assert rows(tmp_path, "source", "split", "label", "patient") == [
        ("kermany", "test", 1, "person1_virus"),
        ("kermany", "train", 0, "NORMAL2-IM-1"),
    ]


def test_the_real_kermany_has_5856_films(shared, tmp_path):
    for link in ("train", "val", "test"):
        (tmp_path / link).symlink_to(shared / "kermany" / link)
    (tmp_path / "chest_xray").symlink_to(shared / "kermany")
    assert len(load_collection(tmp_path).films) == 5856


def test_rsna_as_kaggle_serves_it(tmp_path):
    touch(tmp_path, "stage_2_test_images/z.dcm", *(f"stage_2_train_images/{n}.dcm" for n in "ab"))
    (tmp_path / "stage_2_train_labels.csv").write_text(
        "patientId,x,y,width,height,Target\na,,,,,0\nb,0,256,512,128,1\nb,512,0,256,256,1\nc,,,,,0"
    )
    (tmp_path / "stage_2_detailed_class_info.csv").write_text(
        "patientId,class\na,No Lung Opacity / Not Normal\nb,Lung Opacity\nb,Lung Opacity"
    )
    assert rows(tmp_path, "label", "category", "boxes") == [
        (0, "no lung opacity / not normal", []),
        (1, "lung opacity", [[0, 0.25, 0.5, 0.125], [0.5, 0, 0.25, 0.25]]),
    ]
    notes = " ".join(load_collection(tmp_path).notes)
    assert "stage_2_test_images/ has no labels" in notes and "1 labelled films are not" in notes


def chexpert_rows(codes):
    sides = ["Frontal"] * len(codes) + ["Lateral"]
    return [
        dict.fromkeys(FINDINGS, codes[-1])
        | {"Path": f"CheXpert-v1.0-small/train/patient0000{index}/study1/view1.jpg"}
        | {"Sex": "Female", "Age": 60, "Frontal/Lateral": side, "AP/PA": "AP", "Pneumonia": code}
        for index, (side, code) in enumerate(zip(sides, [*codes, codes[0]], strict=True))
    ]


@pytest.mark.parametrize("hub_copy", [False, True])
@pytest.mark.parametrize(
    ("labelling", "expected"),
    [
        ({}, {0: 1, 1: 0, 3: 0}),
        ({"uncertain": "positive", "blank": "skip"}, {0: 1, 1: 0, 2: 1}),
        ({"positive_findings": ["edema"]}, {0: 0, 1: 0, 2: 0, 3: 0}),
    ],
)
def test_chexpert(tmp_path, hub_copy, labelling, expected):
    if hub_copy:  # Its class codes: 1 is uncertain and 3 is present.
        picture = {"image": {"bytes": b"x", "path": None}}
        table = datasets.Dataset.from_list([row | picture for row in chexpert_rows([3, 2, 1, 0])])
        codes = datasets.ClassLabel(names=["unlabeled", "uncertain", "absent", "present"])
        for finding in FINDINGS:
            table = table.cast_column(finding, codes)
        table.to_parquet(tmp_path / "train.parquet")
    else:
        table = pd.DataFrame(chexpert_rows(["1.0", "0.0", "-1.0", ""]))
        table.to_csv(tmp_path / "train.csv", index=False)
        touch(tmp_path, *table.Path.str.removeprefix("CheXpert-v1.0-small/"))
    assert rows(tmp_path, "patient", "label", "sex", "source", **labelling) == [
        (f"patient0000{index}", label, "F", "chexpert") for index, label in expected.items()
    ]


def test_nih(tmp_path):
    touch(tmp_path, "images_001/images/1_0.png", "images_002/images/2_0.png")
    (tmp_path / "Data_Entry_2017.csv").write_text(
        "Image Index,Finding Labels,Patient ID,Patient Age,View Position,OriginalImage[Width,Height]\n"
        "1_0.png,Edema|Pneumonia,1,058Y,AP,2500,2048\n2_0.png,Infiltration,2,40,PA,2500,2048"
    )
    (tmp_path / "BBox_List_2017.csv").write_text(
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\n2_0.png,Infiltrate,512,0,256,256"
    )
    (tmp_path / "test_list.txt").write_text("2_0.png\n")
    assert rows(tmp_path, "label", "split", "age") == [(1, None, 58), (0, "test", 40)]
    assert rows(tmp_path, "boxes", positive_findings=["Infiltration"]) == [
        ([],),
        ([[0.5, 0, 0.25, 0.25]],),
    ]
    with pytest.raises(LungXError, match="no finding 'FLU': expected some of ATELECTASIS"):
        rows(tmp_path, positive_findings=["Flu"])
    entries = tmp_path / "Data_Entry_2017.csv"
    entries.write_text(entries.read_text().replace("Pneumonia", "Pnemonia"))
    with pytest.raises(LungXError, match="line 2: unknown finding"):
        rows(tmp_path)


def test_the_real_label_files(shared, tmp_path):
    shutil.copytree(
        shared / "label-files/nih", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    tmp_path.chmod(0o700)
    touch(tmp_path, "images_001/images/00000001_001.png")
    assert rows(tmp_path, "label", "patient", "view", positive_findings=["Emphysema"]) == [
        (1, "1", "PA")
    ]
    assert len(rows(shared / "rsna-kaggle-layout", "label")) == 24


@pytest.mark.parametrize("column", ["label", "labels"])
def test_classes_are_mapped_by_name(tmp_path, column):
    features = {
        "image": datasets.Image(),
        column: datasets.ClassLabel(names=["PNEUMONIA", "NORMAL"]),
    }
    pictures = [{"bytes": encode(synthetic(seed, False)[0]), "path": None} for seed in (0, 1)]
    table = datasets.Dataset.from_dict(
        {"image": pictures, column: [0, 1]}, datasets.Features(features)
    )
    table.to_parquet(tmp_path / "data" / "test-00000-of-00001.parquet")
    assert rows(tmp_path, "label", "split", "film") == [
        (1, "test", pictures[0]),
        (0, "test", pictures[1]),
    ]


def test_predictions_left_in_a_folder_are_not_its_labels(tmp_path):
    write_film(tmp_path / "NORMAL/a.png")
    (tmp_path / "rows.csv").write_text(
        "file,probability,label,threshold\nNORMAL/a.png,1,PNEUMONIA,0"
    )
    assert rows(tmp_path, "label") == [(0,)]


@pytest.mark.parametrize("minus", ["-", " (-)", "\N{MINUS SIGN}"])
def test_signed_folders(tmp_path, minus):
    touch(tmp_path, "Pneumonia+/a.png", f"Pneumonia{minus}/b.png")
    assert dict(rows(tmp_path, "name", "label"))[f"Pneumonia{minus}/b.png"] == 0
    touch(tmp_path, "Pneumonia?/c.png")
    with pytest.raises(LungXError, match=r"unknown label 'Pneumonia\?'"):
        load_collection(tmp_path)


def test_a_column_headed_with_a_minus_is_not_the_label(tmp_path):
    (tmp_path / "labels.csv").write_text("file,Pneumonia-\na.png,1")
    with pytest.raises(LungXError, match="needs a header"):
        load_collection(tmp_path)


@pytest.mark.parametrize("heading", ["MRN", "Patient No", "patient #", "Hospital Number", "Pt. ID"])
@pytest.mark.parametrize(("fold", "split"), [("Test", "test"), ("3", None)])
def test_hospitals_headings_and_what_is_said_of_each(tmp_path, heading, fold, split):
    touch(tmp_path, "a.png")
    (tmp_path / "labels.csv").write_text(f"file,label,{heading},fold,Ward\na.png,1,007,{fold},B")
    assert rows(tmp_path, "patient", "split") == [("7", split)]
    [note] = load_collection(tmp_path).notes
    assert f"{heading!r} as patient" in note
    assert note.endswith("ignored 'Ward'" if split else "ignored 'fold', 'Ward'")


@given(
    name=st.sampled_from(["é", "Müller", "Ñ ñ", "señor\N{RIGHT SINGLE QUOTATION MARK}s", "ßÅøœ€"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["", "\n", "\r\n", ";" * 20]),
)
@settings(max_examples=80)
def test_a_short_table_in_any_encoding(tmp_path_factory, name, encoding, ending):
    root = tmp_path_factory.mktemp("short")
    (root / "labels.csv").write_bytes(f"file;label\n{name}.png;1{ending}".encode(encoding))
    assert rows(root, "name") == [(f"{name}.png",)]


@pytest.mark.parametrize("packed", [False, True])
def test_mimic(tmp_path, packed):
    films = {"a": (1, "PA"), "b": (1, "LATERAL"), "c": (2, "AP"), "d": (3, "AP")}
    touch(tmp_path, *(f"files/p10/p1000000{n}/s5000000{n}/{f}.jpg" for f, (n, _) in films.items()))
    findings = "subject_id,study_id,No Finding,Pneumonia\n" + "".join(
        f"1000000{n},5000000{n},{cells}\n" for n, cells in enumerate([",1.0", "1.0,", ",-1.0"], 1)
    )
    tables = {
        "chexpert": findings,
        "negbio": findings.replace(",1.0\n", ",0.0\n"),
        "metadata": "dicom_id,ViewPosition\n"
        + "".join(f"{f},{v}\n" for f, (_, v) in films.items()),
        "split": "dicom_id,study_id,subject_id,split\na,1,1,validate\nc,2,2,test",
    }
    for name, content in tables.items():
        path = tmp_path / f"mimic-cxr-2.0.0-{name}.csv{'.gz' * packed}"
        path.write_bytes(gzip.compress(content.encode()) if packed else content.encode())
    assert rows(tmp_path, "label", "patient", "view", "split", "source") == [
        (1, "10000001", "PA", "validation", "mimic"),
        (0, "10000002", "AP", "test", "mimic"),
    ]
    assert rows(next(tmp_path.glob("*negbio*")), "label") == [(0,), (0,)]


def test_chexperts_full_download_and_its_other_labellers(tmp_path):
    table = pd.DataFrame(chexpert_rows(["1.0", "0.0", ""]))
    first = tmp_path / "CheXpert-v1.0 batch 1 (validate & csv)"
    for index, batch in enumerate(["2 (train 1)", "3 (train 2)"]):
        touch(tmp_path, f"CheXpert-v1.0 batch {batch}/patient0000{index}/study1/view1.jpg")
    touch(first, "valid/patient00002/study1/view1.jpg")
    table[2:].to_csv(first / "valid.csv", index=False)
    table[:2].to_csv(first / "train.csv", index=False)
    table[:2].assign(Pneumonia=[0, 1]).to_csv(tmp_path / "train_cheXbert.csv", index=False)
    assert rows(tmp_path, "label", "split") == [(1, "train"), (0, "train"), (0, "validation")]
    assert rows(tmp_path / "train_cheXbert.csv", "label", "split") == [(0, "train"), (1, "train")]
    (first / "train.csv").unlink()
    assert rows(tmp_path, "label") == [(0,), (1,), (0,)]


def test_kermany_as_mendeley_names_it(tmp_path):
    names = ["BACTERIA-1135262-0001", "BACTERIA-1135262-0002", "VIRUS-9-0001"]
    touch(
        tmp_path, *(f"train/PNEUMONIA/{n}.jpeg" for n in names), "train/NORMAL/NORMAL-28-0001.jpeg"
    )
    patients = ["28", "1135262", "1135262", "9"]
    assert rows(tmp_path, "source", "patient") == [("kermany", each) for each in patients]


@pytest.mark.parametrize("coded", [False, True])
def test_a_hub_copy_of_nih_lists_its_findings(tmp_path, coded):
    names = ["No Finding", "Effusion", "Pneumonia"]
    labels = [[0], [1, 2], [1]] if coded else [names[:1], names[1:], names[1:2]]
    kind = datasets.ClassLabel(names=names) if coded else datasets.Value("string")
    columns = {"image": [{"bytes": b"x", "path": None}] * 3, "labels": labels}
    table = datasets.Dataset.from_dict(columns | {"Patient Age": ["013M", "24", "60"]})
    table.cast_column("labels", datasets.List(kind)).to_parquet(tmp_path / "train.parquet")
    expected = [(0, "nih", pytest.approx(13 / 12)), (1, "nih", 24), (0, "nih", 60)]
    assert rows(tmp_path, "label", "source", "age") == expected
