"""Each finding of each film is present, absent or unknown."""

import shutil

import numpy as np
import pandas as pd
import pytest

from lungx_hf import LungXError
from lungx_hf.data.choosing import choose_findings, join
from lungx_hf.data.collections import load_collection
from lungx_hf.data.label_rules import LabelRules
from lungx_hf.data.labels import Labelling
from lungx_hf.data.preparation import DataPlan, prepare
from lungx_hf.data.sampling import Films
from lungx_hf.films.preprocessing import Preprocessing
from tests.data.test_collections import chexpert_rows, touch
from tests.support import films


def labels(path, **labelling):
    return load_collection(path, Labelling(**labelling)).table().labels.tolist()


def table(folder, text):
    (folder / "labels.csv").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["NORMAL", "tuberculosis"], [{"TUBERCULOSIS": 0}, {"TUBERCULOSIS": 1}]),
        (["No Rib fracture", "Rib fracture"], [{"RIB_FRACTURE": 0}, {"RIB_FRACTURE": 1}]),
        (["COVID-19+", "COVID-19-"], [{"COVID-19": 1}, {"COVID-19": 0}]),
        (["NO_EFFUSION", "Pleural Effusion"], [{"EFFUSION": 0}, {"EFFUSION": 1}]),
        (["NODULE", "NORMAL"], [{"NODULE": 1}, {"NODULE": 0}]),
        (
            ["Lung_Opacity", "NORMAL", "TB", "uncertain"],
            [{"PNEUMONIA": 1}, {"PNEUMONIA": 0, "TUBERCULOSIS": 0}, {"TUBERCULOSIS": 1}, {}],
        ),
    ],
)
def test_a_folders_name_becomes_a_finding(tmp_path, folders, expected):
    touch(tmp_path, *(f"{folder}/a.png" for folder in folders))
    assert labels(tmp_path) == expected


@pytest.mark.parametrize("folders", [["NORMAL", "Pnemonia"], ["NORMAL", "TB?"], ["MASS", "misc"]])
def test_a_typo_a_doubt_or_a_folder_beside_no_negatives_stops_the_run(tmp_path, folders):
    touch(tmp_path, *(f"{folder}/a.png" for folder in folders))
    with pytest.raises(LungXError, match=r"unknown label .*--finding"):
        load_collection(tmp_path)


def test_a_column_for_each_finding(tmp_path):
    table(tmp_path, "file,Pleural effusion,MASS,smoker\na,1,0,1\nb,no,,0\nc,-1,Yes,1")
    assert labels(tmp_path) == [{"EFFUSION": 1, "MASS": 0}, {"EFFUSION": 0}, {"MASS": 1}]
    assert labels(tmp_path, findings=["Smoker"])[1] == {"EFFUSION": 0, "SMOKER": 0}
    table(tmp_path, "file,Effusion\na,1\nb,maybe")
    with pytest.raises(LungXError, match="line 3: unknown value 'maybe' for EFFUSION"):
        load_collection(tmp_path)


def test_other_columns_of_1_and_0_are_listed(tmp_path):
    table(tmp_path, "file,Scoliosis,ward,Pacemaker\na,1,4,0\nb,0,5,1.0")
    with pytest.raises(LungXError, match=r"no known finding: Scoliosis, Pacemaker\. .*--finding"):
        load_collection(tmp_path)
    assert labels(tmp_path, findings=["pacemaker"]) == [{"PACEMAKER": 0}, {"PACEMAKER": 1}]


def test_a_mass_in_kilograms_beside_a_label_is_no_finding(tmp_path):
    assert labels(table(tmp_path, "file,label,Mass\na,1,72\nb,0,1")) == [
        {"PNEUMONIA": 1},
        {"PNEUMONIA": 0},
    ]


@pytest.mark.parametrize("separator", ["|", "; "])
def test_a_cell_that_lists_several(tmp_path, separator):
    table(tmp_path, f"file,labels\na,Effusion{separator}Mass\nb,No Finding\nc,mass")
    assert [(each["EFFUSION"], each["MASS"]) for each in labels(tmp_path)] == [
        (1, 1),
        (0, 0),
        (0, 1),
    ]


def test_a_bare_1_speaks_of_the_one_finding_that_is_named(tmp_path):
    table(tmp_path, "file,label\na,1\nb,NORMAL")
    assert labels(tmp_path, findings=["tb"]) == [{"TUBERCULOSIS": 1}, {"TUBERCULOSIS": 0}]
    assert labels(tmp_path, findings=["mass", "pneumonia"])[0] == {"PNEUMONIA": 1}
    with pytest.raises(LungXError, match="could speak of any of MASS, EDEMA"):
        labels(tmp_path, findings=["mass", "edema"])


def test_each_finding_has_its_own_boxes_and_a_box_outranks_a_0(tmp_path):
    table(tmp_path, 'file,Mass,Edema,boxes\na,0,1,"{""Mass"": [[0, 0, 0.5, 0.5]]}"')
    [film] = load_collection(tmp_path).table().itertuples()
    assert (film.labels, film.boxes) == ({"MASS": 1, "EDEMA": 1}, {"MASS": [[0, 0, 0.5, 0.5]]})


def test_chexpert_and_nih_share_one_set_of_names(tmp_path):
    rows = pd.DataFrame(chexpert_rows(["1.0", "-1.0", ""])).assign(**{"Pleural Effusion": 1})
    touch(tmp_path / "chexpert", *rows.Path.str.removeprefix("CheXpert-v1.0-small/"))
    rows.to_csv(tmp_path / "chexpert/train.csv", index=False)
    touch(tmp_path / "nih", "a.png")
    table(tmp_path / "nih", "Image Index,Finding Labels,Patient ID\na.png,Effusion|Mass,1")
    (first, unsure, _), [nih] = labels(tmp_path / "chexpert"), labels(tmp_path / "nih")
    assert (len(first), len(unsure), len(nih)) == (13, 12, 14) and "PNEUMONIA" not in unsure
    assert first["EFFUSION"] == nih["EFFUSION"] == 1 and len(first.keys() & nih.keys()) == 7


def test_rules_derive_a_finding_and_fill_or_withhold_labels(tmp_path):
    rows = "a,1,,\nb,0,0,\nc,0,,\nd,0,,Normal\ne,1,1,Normal"
    films = load_collection(table(tmp_path, f"file,Mass,Edema,class\n{rows}")).table()
    rules = LabelRules(
        derived_findings={"abnormal": ["mass", "edema"]},
        implications=[
            {"label": "no_mass", "absent": "nodule"},
            {"label": "MASS", "unknown": ["edema"]},
        ],
    )
    taught, measured = (rules.apply(films, training).labels for training in (True, False))
    assert [each.get("ABNORMAL") for each in taught] == [1, 0, None, 0, 1]
    assert [each.get("NODULE") for each in taught] == [None, 0, 0, 0, None]
    assert ("EDEMA" in taught[4], measured[4]["EDEMA"]) == (False, 1)


def test_a_run_teaches_what_has_enough_films_or_what_is_named(tmp_path):
    rows = "".join(f"\n{n},{n % 2},{int(n < 2)},{n // 6}" for n in range(12))
    films = join(
        [load_collection(table(tmp_path, f"file,Mass,Hernia,Pneumonia{rows}"))], LabelRules(), None
    )
    assert choose_findings(films, []) == (
        ["PNEUMONIA", "MASS"],
        ["HERNIA is not taught, as the data has only 2 HERNIA films"],
    )
    assert choose_findings(films, ["MASS"]) == (["MASS"], [])
    for wanted, message in [
        (["MASS", "HERNIA"], "2 HERNIA films"),
        (["EDEMA"], "only for PNEUMONIA"),
    ]:
        with pytest.raises(LungXError, match=message):
            choose_findings(films, wanted)


def test_a_mask_from_a_mirroring_folder_follows_its_film(tmp_path):
    film, mask = np.pad(films.chest(), ((0, 0), (350, 0))), np.zeros((40, 70), np.uint8)
    mask[:20, 35:] = 1  # The upper half of the film itself.
    for name in ("data/NORMAL/a.png", "masks/data/NORMAL/a.png", "masks/other/NORMAL/a.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        pixels = {"d": film, "md": mask, "mo": 1 - mask}[name[0] + name[6] * (name[0] == "m")]
        (tmp_path / name).write_bytes(films.encode(np.rot90(pixels)))
    collections = [load_collection(tmp_path / "data")]
    prepared = prepare(collections, DataPlan(lung_masks=str(tmp_path / "masks")), Preprocessing(64))
    item = Films(prepared, np.arange(1))[0]
    assert (
        item["masks_known"][-1]
        and item["masks"][-1, :26].mean() > 0.97 > 0.03 > item["masks"][-1, 30:].mean()
    )
    shutil.rmtree(tmp_path / "masks/data")
    with pytest.raises(LungXError, match="no mask for any film"):
        prepare(collections, DataPlan(lung_masks=str(tmp_path / "masks")), Preprocessing(64))
