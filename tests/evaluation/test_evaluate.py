import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from lungx_hf import LungXError, Predictor, checkpoint
from lungx_hf.checkpoints.records import read_evaluation
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.figures import measure
from lungx_hf.evaluation.selection import Exposure
from lungx_hf.evaluation.site_calibration import calibrate_for_site
from lungx_hf.evaluation.summary import summary_lines
from lungx_hf.evaluation.thresholds import Target
from lungx_hf.hub.space import write_space
from lungx_hf.models.loading import load_classifier
from tests.support import films
from tests.support.runs import disk_with_room_for, train_tiny


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """48 films, and a broken one, a photo, and a mislabelled film with markup for a name."""
    folder = films.write_hospital(tmp_path_factory.mktemp("data") / "<i>elsewhere", 48, 1000)
    (folder / "=1+1.png").write_bytes(b"")
    (folder / "photo.png").write_bytes(films.encode(films.photo()))
    shutil.copy(films.PNEUMONIA, folder / "<b>x.png")
    with (folder / "metadata.csv").open("a") as table:
        table.write("=1+1.png,1\nphoto.png,0\n<b>x.png,0\n")
    return folder


@pytest.fixture(scope="module")
def compared(elsewhere, trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    evaluate(["lungx-mini", trained("qcsa")], [str(elsewhere)], out, mistakes=40)
    return json.loads((out / "report.json").read_text()), out


def test_the_report_agrees_with_its_predictions(compared):
    report, out = compared
    rows = pd.read_csv(out / "predictions.csv")
    aucs, rows = [], rows[(rows.finding == "PNEUMONIA") & (rows.status == "ok")]
    for result in (each for each in report["results"] if each["finding"] == "PNEUMONIA"):
        scored = rows[rows.model == result["model"]]
        aucs.append(roc_auc_score(scored.truth == "PNEUMONIA", scored.probability))
        assert result["metrics"]["auc"]["value"] == pytest.approx(aucs[-1])
        assert result["metrics"]["accuracy"]["value"] == pytest.approx(
            (scored.truth == scored.predicted).mean()
        )
        assert result["counts"] == {
            "films": 51,
            "scored": 49,
            "refused": 1,
            "unreadable": 1,
            "contradicted": 0,
            "corrected": 0,
        }
        assert result["subgroups"].keys() == {"view", "sex", "age"}
        assert result["selection"].startswith("all films")
    assert report["differences"][0]["auc"]["value"] == pytest.approx(aucs[0] - aucs[1])
    assert report["models"][0]["parameters"] == load_classifier(checkpoint()).num_parameters()


def test_every_explanation_is_held_against_the_boxes(compared, predictor, elsewhere):
    pointing = compared[0]["results"][0]["pointing"]
    table = pd.read_csv(elsewhere / "metadata.csv").query("label == 'PNEUMONIA'")
    peaks = [predictor(elsewhere / name).peak for name in table.file_name]
    boxes = [json.loads(cell)[0] for cell in table.boxes]
    hits = [
        0 <= x - b[0] <= b[2] and 0 <= y - b[1] <= b[3]
        for (x, y), b in zip(peaks, boxes, strict=True)
    ]
    assert list(pointing["hits"]) == predictor.explanations and pointing["films"] == 24
    assert pointing["hits"]["evidence"]["value"] == pytest.approx(np.mean(hits))
    left = np.mean([box[0] < 0.5 for box in boxes])
    assert pointing["fixed_point"] == pytest.approx(max(left, 1 - left))


def test_the_page_is_self_contained_and_names_stay_text(compared):
    page = (compared[1] / "report.html").read_text()
    assert "&lt;b&gt;x.png" in page and "<b>x.png" not in page and "<i>elsewhere" not in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="(.{9})', page))
    assert "'=1+1.png" in (compared[1] / "predictions.csv").read_text()


def test_a_runs_own_data_is_measured_on_its_held_out_films(trained, hospital, tmp_path):
    renamed, model = shutil.copytree(hospital, tmp_path / "renamed"), trained("qcsa")
    [result] = evaluate([model], [str(renamed)], tmp_path / "out", all_explanations=False)[
        "results"
    ]
    held_out = pd.read_csv(model / "splits.csv").query("split == 'validation'").name
    assert set(pd.read_csv(tmp_path / "out/predictions.csv").name) == set(held_out)
    assert "run's own held-out films" in result["selection"]
    page = (tmp_path / "out/report.html").read_text()
    assert "image/jpeg" not in page and "film-0" not in page


def test_the_test_split_is_used_and_seen_films_are_flagged(trained, hospital, tmp_path):
    model = trained("qcsa")
    seen = pd.read_csv(model / "splits.csv").query("split == 'train'").name.iloc[0]
    for index, folder in enumerate(["train/NORMAL", "test/NORMAL", "test/PNEUMONIA"]):
        films.write_film(tmp_path / "hospital" / folder / "a.png", 700 + index)
    shutil.copy(hospital / seen, tmp_path / "hospital/test/NORMAL/copy.png")
    [result] = evaluate([model], [str(tmp_path / "hospital")], tmp_path / "out")["results"]
    assert (result["selection"], result["films"]) == ("the test split", 3)
    assert "trained on hospital" in result["flags"][0] and result["flags"][1].startswith(
        "1 of these"
    )


def test_nih_is_flagged_for_a_model_of_rsna():
    unseen = {"trained": 0, "tuned": 0}
    [flag] = Exposure.of(checkpoint("qcsa"), "").flags(
        pd.DataFrame({"source": ["nih"], "out_of_fold": False}), "MASS", unseen
    )
    assert "RSNA is part of NIH" in flag


def test_pooled_weights_are_never_scored_on_the_official_split(hospital, tmp_path):
    run = train_tiny("qcsa", hospital, tmp_path / "run", split_by_film=(80, 16))
    [result] = evaluate([run], [str(hospital)], tmp_path / "out", all_explanations=False)["results"]
    assert result["films"] == 16 and "split by film" in result["selection"]
    (run / "splits.csv").unlink()
    with pytest.raises(LungXError, match="no film here can measure it"):
        evaluate([run], [str(hospital)], tmp_path / "out")


def test_calibrating_meets_the_sensitivity_and_drops_the_old_figures(trained, elsewhere, tmp_path):
    old = shutil.copytree(trained("lungx"), tmp_path / "old")
    evaluate([old], [str(elsewhere)], tmp_path / "out", store=True, all_explanations=False)
    points, notes = calibrate_for_site(
        old, [str(elsewhere)], tmp_path / "new", Target("sensitivity", 0.75)
    )
    point = points["PNEUMONIA"]
    new = Predictor(tmp_path / "new")
    assert new.operating_point == point != Predictor(old).operating_point
    assert point.prevalence == pytest.approx(24 / 49) and len(notes) == 3
    [result] = evaluate([new.folder], [str(elsewhere)], tmp_path / "out", all_explanations=False)[
        "results"
    ]
    assert result["metrics"]["recall"]["value"] == point.sensitivity == 0.75
    assert read_evaluation(old, Predictor(old).engine.fingerprint)
    shutil.copy(old / "evaluation.json", new.folder)
    assert not read_evaluation(new.folder, new.engine.fingerprint)


def test_calibrating_refuses_too_few_positives_and_a_full_folder(
    trained, hospital, elsewhere, tmp_path
):
    with pytest.raises(LungXError, match=r"24 positive .* 0.99 needs at least 100"):
        calibrate_for_site(None, [str(elsewhere)], tmp_path / "new", Target("sensitivity", 0.99))
    with pytest.raises(
        LungXError, match=r"(?s)12 positive.*72 test and training films are left out"
    ):
        calibrate_for_site(
            trained("qcsa"), [str(hospital)], tmp_path / "new", Target("sensitivity", 0.9)
        )
    with pytest.raises(LungXError, match="not an empty folder"):
        calibrate_for_site(None, [str(elsewhere)], elsewhere, Target("sensitivity", 0.9))
    assert not any(tmp_path.iterdir())


def seen_by(model, data, out):
    report = evaluate([model], [str(data)], out, all_explanations=False)
    return report["results"][0]


def resave(paths, folder):
    for index, path in enumerate(paths):
        copy = folder / ("NORMAL", "PNEUMONIA")[index % 2] / f"{index}.jpg"
        copy.parent.mkdir(parents=True, exist_ok=True)
        Image.open(path).resize((256, 256)).save(copy, quality=90)
    return folder


def test_a_checkpoint_knows_the_films_of_its_parents_and_never_publishes_them(
    trained, hospital, elsewhere, tmp_path
):
    calibrate_for_site(
        trained("qcsa"), [str(elsewhere)], tmp_path / "parent", Target("sensitivity", 0.75)
    )
    own = films.write_hospital(tmp_path / "own", 24, first_seed=2000)
    child = train_tiny(
        "qcsa", own, tmp_path / "child", start_from=str(tmp_path / "parent"), model={}
    )
    names = pd.read_csv(trained("qcsa") / "splits.csv").groupby("split").name.agg(list)
    paths = [hospital / name for name in names["train"][:3] + names["validation"][:2]]
    copies = resave([*paths, elsewhere / "film-000.png", films.CLEAR], tmp_path / "copies")
    result = seen_by(child, copies, tmp_path / "out")
    assert result["seen"] == {"trained": 3, "tuned": 3} and len(result["flags"]) == 2

    write_space([str(child)], tmp_path / "space")
    hashes = json.loads((child / "seen.json").read_text())
    published = b"".join(p.read_bytes() for p in (tmp_path / "space/models").rglob("*.*"))
    assert not any(each.encode() in published for each in hashes["trained"] + hashes["tuned"])


def test_a_shipped_model_knows_renamed_copies_of_its_training_films(shared, tmp_path):
    paths = sorted(shared.glob("rsna/train/*.jpg"))[:6] + sorted(shared.glob("rsna/test/*.jpg"))[:4]
    result = seen_by("lungx-mini", resave(paths, tmp_path / "copies"), tmp_path / "out")
    assert result["seen"] == {"trained": 6, "tuned": 0}


def test_a_picture_in_both_classes_enters_no_figure_and_the_columns_are_told(tmp_path):
    data = films.write_hospital(tmp_path / "data", 8)
    shutil.copy(data / "film-000.png", data / "again.png")
    with (data / "metadata.csv").open("a") as table:
        table.write("again.png,1\n")
    report = evaluate(["qcsa"], [str(data)], tmp_path / "out", all_explanations=False)
    rows = pd.read_csv(tmp_path / "out/predictions.csv")
    assert set(rows.name[rows.status == "left out"]) == {"film-000.png", "again.png"}
    told = "\n".join(summary_lines(report))
    assert report["results"][0]["films"] == 7 and "2 films are left out" in told
    assert "'file_name' as file" in told


def test_subgroups_add_up():
    index = np.arange(60)
    columns = {"label": index % 2, "probability": index / 60, "picture": index.astype(str)}
    columns |= {"source": [f"site {n % 15}" for n in index], "age": np.where(index < 9, np.nan, 30)}
    columns |= {"sex": [None, "F", "F"] * 20, "view": None, "patient": None, "correction": None}
    columns |= {
        "status": "ok",
        "origin": "",
        "category": None,
        "manufacturer": None,
        "groups": None,
    }
    scored = pd.DataFrame(columns).astype({"patient": "str"})
    sizes = {
        column: {group["name"]: group["films"] for group in subgroup["groups"]}
        for column, subgroup in measure(scored, 0.5)["subgroups"].items()
    }
    assert (sizes["sex"], sizes["age"]) == (
        {"F": 40, "unknown": 20},
        {"18 to 39": 51, "unknown": 9},
    )
    assert sizes["source"]["other"] == 12 and sum(sizes["source"].values()) == 60


def test_a_full_disk_leaves_the_earlier_report(compared, hospital, tmp_path):
    out = shutil.copytree(compared[1], tmp_path / "out")
    with disk_with_room_for(60_000), pytest.raises(OSError, match="too large"):
        evaluate(["qcsa"], [str(hospital)], out, all_explanations=False)
    for path in out.iterdir():
        assert path.read_bytes() == (compared[1] / path.name).read_bytes()
