import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lungx_hf import read_film
from lungx_hf.data import cache, splits
from lungx_hf.data.augmentation import Augmentation
from lungx_hf.data.boxes import box_mask, turn_boxes
from lungx_hf.data.cache import cache_folder
from lungx_hf.data.collections import load_collection
from lungx_hf.data.dice import DICE, Dice
from lungx_hf.data.preparation import DataPlan, prepare, shortcut_warnings
from lungx_hf.data.sampling import Draws, Films, balancing_weights
from lungx_hf.data.seen import read_splits
from lungx_hf.films.film import Orientation
from lungx_hf.films.preprocessing import Preprocessing
from lungx_hf.training.models import model_input
from tests.support import films
from tests.support.films import write_film

SMALL = Preprocessing(64)


def prepared(folder, **plan):
    return prepare([load_collection(folder)], DataPlan(**plan), SMALL)


def test_training_sees_every_form_as_prediction_does(tmp_path):
    film = films.borderline()
    films.write_forms(tmp_path / "NORMAL", film)
    (tmp_path / "NORMAL/framed").write_bytes(films.encode(np.pad(film, 70, constant_values=255)))
    (tmp_path / "NORMAL/turned").write_bytes(films.encode(np.rot90(255 - film)))
    loaded = Films(prepared(tmp_path), np.arange(9))
    pixels = model_input(torch.stack([loaded[index]["square"] for index in range(9)]), SMALL)
    assert np.allclose(pixels, SMALL(read_film(film)), atol=1e-3)


def test_bad_films_and_leaks_are_named_and_left_out(tmp_path):
    for index in range(6):
        write_film(tmp_path / f"train/NORMAL/IM-{index}-1.png", index)
    write_film(tmp_path / "test/NORMAL/IM-0-2.png", 10)
    shutil.copy(tmp_path / "train/NORMAL/IM-1-1.png", tmp_path / "test/NORMAL/IM-77-1.png")
    (tmp_path / "train/NORMAL/IM-8-1.png").write_bytes(b"")
    (tmp_path / "train/NORMAL/IM-9-1.png").write_bytes(films.encode(films.photo()))
    result = prepared(tmp_path, validation_fraction=0.01)
    reasons = {row["name"].rpartition("/")[2]: row["message"] for row in result.left_out()}
    assert reasons.keys() == {"IM-0-1.png", "IM-1-1.png", "IM-8-1.png", "IM-9-1.png"}
    for name, cause in zip(
        sorted(reasons), ["patient", "identical", "empty", "frontal"], strict=True
    ):
        assert cause in reasons[name]


def test_films_are_decoded_once_until_one_changes(tmp_path):
    write_film(tmp_path / "NORMAL/a.png", 1)
    first = prepared(tmp_path)
    cached = {path: path.stat().st_mtime_ns for path in cache_folder().glob("*.arrow")}
    assert prepared(tmp_path).table.digest.equals(first.table.digest)
    assert {path: path.stat().st_mtime_ns for path in cache_folder().glob("*.arrow")} == cached
    write_film(tmp_path / "NORMAL/a.png", 2)
    assert not prepared(tmp_path).table.digest.equals(first.table.digest)


def test_new_permissions_and_any_change_to_the_reader_outdate_the_cache(tmp_path, monkeypatch):
    write_film(tmp_path / "NORMAL/a.png")
    dataset, real = load_collection(tmp_path).films, Path.read_bytes
    keys = {cache._cache_key(dataset, SMALL, True)}
    (tmp_path / "NORMAL/a.png").chmod(0o200)
    keys.add(cache._cache_key(dataset, SMALL, True))
    for name in ("reader.py", "dicom_codecs.py"):
        monkeypatch.setattr(Path, "read_bytes", lambda p, n=name: real(p) + b"#" * (p.name == n))
        keys.add(cache._cache_key(dataset, SMALL, True))
    assert len(keys) == 4


def test_twins_across_splits_and_across_classes_are_left_out(tmp_path):
    for index in range(8):
        write_film(tmp_path / f"train/NORMAL/{index}.png", index)
    for original, copy in ((0, "test/NORMAL/resized.jpg"), (1, "train/PNEUMONIA/again.jpg")):
        (tmp_path / copy).parent.mkdir(parents=True)
        picture = Image.open(tmp_path / f"train/NORMAL/{original}.png")
        picture.resize((300, 300)).save(tmp_path / copy, quality=90)
    assert {row["name"]: row["message"] for row in prepared(tmp_path).left_out()} == {
        "train/NORMAL/0.png": "an identical or resaved film is in a held-out split",
        "train/NORMAL/1.png": "the same picture is also in the other class",
        "train/PNEUMONIA/again.jpg": "the same picture is also in the other class",
    }


def test_an_id_is_one_patient_at_every_site_of_a_table_but_not_in_another_table(tmp_path):
    tables = {"one": "a.png,0,7,ICU,train\nb.png,0,7,ER,test", "two": "a.png,0,7,ward,train"}
    for seed, name in enumerate(("one/a.png", "one/b.png", "two/a.png")):
        write_film(tmp_path / name, seed)
    for name, rows in tables.items():
        (tmp_path / name / "labels.csv").write_text(f"file,label,patient,site,split\n{rows}")
    result = prepare([load_collection(tmp_path / name) for name in tables], DataPlan(), SMALL)
    assert result.table.split.tolist() == ["left out", "test", "train"]


def test_of_a_header_the_cache_keeps_no_name_or_id(tmp_path):
    (tmp_path / "NORMAL").mkdir()
    tags = {"PatientName": "Secret^Name", "PatientID": "SECRET-ID", "ViewPosition": "PA"}
    (tmp_path / "NORMAL/a").write_bytes(films.dicom(films.chest(), **tags))
    result = prepared(tmp_path)
    assert result.table.view[0] == "PA" and result.table.patient[0]
    assert not any(
        b"secret" in path.read_bytes().lower() for path in cache_folder().glob("*.arrow")
    )


def test_counts_are_met_or_the_shortfall_is_told(hospital):
    result = prepared(hospital, counts={"hospital": {"PNEUMONIA": 10, "NO_PNEUMONIA": 6000}})
    assert result.table.label.value_counts().to_dict() == {0: 48, 1: 10}
    assert "asks for 6,000 NO_PNEUMONIA films of hospital, and the data holds 48" in result.notes[1]


def test_pooling_by_film_reports_the_overlap(hospital):
    result = prepared(hospital, split_by_film=(80, 16))
    assert result.table.split.value_counts().to_dict() == {"train": 72, "test": 16, "validation": 8}
    assert "of the 16 test films have a patient who is also in training" in result.notes[1]


def table_of(patients, labels, split="train", source="s"):
    digests = [str(index) for index in range(len(labels))]
    columns = {
        "patient": [str(p) for p in patients],
        "label": labels,
        "stratum": labels,
        "picture": digests,
    }
    return pd.DataFrame(columns | {"split": split, "source": source, "message": "", "origin": ""})


@given(st.lists(st.integers(0, 40), min_size=1, max_size=150), st.integers(0, 99))
def test_carving_never_divides_a_patient(patients, seed):
    patients = [*patients, 0, 1, 2, 3]
    table = table_of(patients, [patient % 2 for patient in patients])
    splits.carve_validation(table, 0.2, seed)
    assert table.groupby("patient").split.nunique().max() == 1
    assert len(table.groupby(["split", "label"])) == 4


@pytest.mark.parametrize(("given_films", "carved"), [(16, 500), (270, 0)])
def test_sixteen_validation_films_are_too_few(given_films, carved):
    count = 5000 + given_films
    table = table_of(
        range(count), np.arange(count) % 2, ["train"] * 5000 + ["validation"] * given_films
    )
    splits.carve_validation(table, 0.1, 0)
    assert (table.split == "validation").sum() == given_films + carved


def test_a_source_that_gives_the_label_away_is_warned_of():
    table = table_of(range(8), [1] * 5 + [0] * 3, source=["a"] * 4 + ["b"] * 4).assign(view="PA")
    [warning] = shortcut_warnings(table)
    assert "source alone predicts the label with AUC 0.90" in warning


def test_draws_are_balanced_by_source_and_label():
    table = table_of(
        range(100), [1] * 5 + [0] * 45 + [1] * 40 + [0] * 10, source=["a"] * 50 + ["b"] * 50
    )
    rows = [{"row": row} for row in range(100)]
    draws = Draws(rows, balancing_weights(table, True), np.zeros(100), 2000, 0)
    drawn = table.iloc[[draws[index]["row"] for index in range(2000)]]
    assert drawn.groupby(["source", "label"]).size().tolist() == pytest.approx([500] * 4, abs=12)


@given(st.integers(0, 2**31))
def test_boxes_move_with_the_film(seed):
    mask = torch.from_numpy(box_mask([(0.3, 0.35, 0.15, 0.3)], (0, 0, 1, 1), 64))[None, None]
    tone = {"brightness": 0, "contrast": 0, "gamma": 1, "sharpness": 0, "local_contrast": 0}
    augment = Augmentation(vertical_flip=0.5, noise=0, erasing=0, **tone)
    dice = Dice(torch.rand(1, DICE, generator=torch.Generator().manual_seed(seed)))
    film, moved = augment(mask, mask, dice, 64)
    assert torch.allclose(film, moved, atol=1e-4) and not torch.allclose(moved, mask)


@given(st.booleans(), st.integers(0, 3))
def test_boxes_follow_a_correction_and_a_trim(mirrored, turns):
    box, whole = [(0.1, 0.2, 0.3, 0.5)], (0, 0, 1, 1)
    turned = box_mask(turn_boxes(box, mirrored, turns), whole, 20)
    assert np.allclose(
        turned, Orientation(mirrored, turns).apply(box_mask(box, whole, 20)), atol=1e-4
    )
    assert np.allclose(box_mask(box, box[0], 4), 1)


def test_validation_is_not_taken_from_films_that_the_parent_learnt(trained, hospital):
    parent, plan = trained("qcsa"), DataPlan(seed=7, validation_fraction=0.2)
    held_out = set(read_splits(parent).query("split == 'validation'").digest)
    alone, child = (
        prepare([load_collection(hospital)], plan, Preprocessing(64), start).table
        for start in (None, parent)
    )
    assert set() < set(child.digest[child.split == "validation"]) <= held_out
    assert not set(alone.digest[alone.split == "validation"]) <= held_out
