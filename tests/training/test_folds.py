"""Cross-validation, and a fine-tune beside its parent."""

import io
import json
import shutil
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from lungx_hf import LungXError, LungXImageProcessor, Predictor
from lungx_hf.checkpoints.records import read_training
from lungx_hf.data.folds import count_folds, deal_folds
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.paired import Answers, differences, sentence, trade, verdict
from lungx_hf.evaluation.site_calibration import calibrate_for_site
from lungx_hf.evaluation.thresholds import Target
from lungx_hf.hub.model_repo import write_model_repo
from lungx_hf.models.loading import load_classifier
from lungx_hf.training.objectives import Findings
from lungx_hf.training.recipe import load_recipe
from tests.support import films
from tests.support.runs import dying, same_weights, train_tiny


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return films.write_hospital(tmp_path_factory.mktemp("data") / "site", 48, 5000)


def fine_tune(parent, data, folder, **changes):
    return train_tiny(
        "qcsa", data, folder, **{"start_from": str(parent), "model": {}, "folds": 3} | changes
    )


@pytest.fixture(scope="module")
def tuned(several, site, tmp_path_factory):
    """The run, what it printed, and the rows that each step drew."""
    drawn, real = [], Findings.train_step
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as said:
        patch.setattr(
            Findings, "train_step", lambda s, m, b: drawn.append(b["row"].tolist()) or real(s, m, b)
        )
        run = fine_tune(several, site, tmp_path_factory.mktemp("runs") / "tuned")
    return run, said.getvalue(), drawn


@given(st.integers(0, 2**31), st.integers(2, 5))
def test_no_patient_or_picture_is_in_two_folds_and_each_fold_has_both_classes(seed, folds):
    random = np.random.default_rng(seed)
    patients = np.r_[np.arange(20), random.integers(0, 20, 40)]
    table = pd.DataFrame(
        {"patient": patients.astype(str), "label": patients % 2, "stratum": patients % 2}
    )
    table = table.assign(picture=np.r_[2, 1:60].astype(str), source="a", origin="", split="train")
    table["fold"] = deal_folds(table, folds, False, seed)
    assert all(table.groupby(key).fold.nunique().max() == 1 for key in ("patient", "picture"))
    assert table.groupby("fold").label.nunique().tolist() == [2] * folds
    with pytest.raises(LungXError, match="11 folds need so many patients"):
        deal_folds(table, 11, False, seed)


def test_the_default_fine_tune_has_folds_for_few_films_only():
    asked = load_recipe("fine-tune").folds
    assert [count_folds(pd.DataFrame({"split": ["train"] * n}), asked) for n in (110, 1000)] == [
        5,
        0,
    ]
    with pytest.raises(LungXError, match="folds is 1: expected 2 or more"):
        load_recipe("fine-tune", {"folds": 1})


def test_each_fold_is_held_out_once_and_the_last_run_has_every_film(tuned):
    run, _, drawn = tuned
    folds = pd.read_csv(run / "splits.csv").fold.to_numpy()
    stages = [set(folds[rows]) for rows in np.reshape(drawn, (4, -1))]
    assert stages == [{2, 3}, {1, 3}, {1, 2}, {1, 2, 3}]
    assert Predictor(run).operating_point.fitted_on == "48 out-of-fold films"
    assert not list(run.glob("*.pt"))


def test_the_run_and_the_report_give_the_same_figures_beside_the_parent(
    tuned, several, site, tmp_path
):
    run, said, _ = tuned
    [judgement] = read_training(run)["judgements"]
    report = evaluate([run, several], [str(site)], tmp_path, all_explanations=False)
    own, parent = (r for r in report["results"] if r["finding"] == "PNEUMONIA")
    assert "out-of-fold" in own["selection"] and own["films"] == 48 and not own["seen"]["trained"]
    for result, key in ((own, "model"), (parent, "parent")):
        for metric, figure in judgement["figures"][key].items():
            assert figure["value"] == pytest.approx(result["metrics"][metric]["value"], abs=0.005)

    rows = pd.read_csv(tmp_path / "predictions.csv").query(
        "model == 'tuned' and finding == 'PNEUMONIA'"
    )
    rows = rows.merge(pd.read_csv(run / "splits.csv")[["name", "fold"]])
    aucs = [roc_auc_score(r.truth == "PNEUMONIA", r.probability) for _, r in rows.groupby("fold")]
    assert judgement["folds"]["auc"] == pytest.approx(aucs)
    assert rows.probability[0] != pytest.approx(Predictor(run)(site / rows.name[0]).probability)
    assert (
        judgement["verdict"] in said
        and "several, recalibrated" in said
        and "Across the folds" in said
    )


def test_recalibrating_a_run_uses_and_keeps_its_out_of_fold_scores(tuned, site, tmp_path):
    target = Target("specificity", 0.75)
    points, notes = calibrate_for_site(tuned[0], [str(site)], tmp_path / "new", target)
    assert any("48 films of the model's own run" in note for note in notes)
    result = evaluate([tmp_path / "new"], [str(site)], tmp_path / "out", all_explanations=False)[
        "results"
    ][0]
    assert result["metrics"]["specificity"]["value"] == points["PNEUMONIA"].specificity == 0.75
    write_model_repo(tuned[0], "ada/tuned", tmp_path / "repo")
    digest = next(iter(json.loads((tuned[0] / "out-of-fold.json").read_text())["logits"]))
    assert not any(
        digest.encode() in path.read_bytes() for path in (tmp_path / "repo").rglob("*.*")
    )
    assert "cross-validated in 3 folds" in (tmp_path / "repo/README.md").read_text()


@pytest.mark.parametrize("steps", [4, 13, 22])
def test_it_resumes_in_any_fold_without_its_parent(
    tuned, several, site, tmp_path, monkeypatch, steps
):
    parent = shutil.copytree(several, tmp_path / "several")
    with dying(monkeypatch, Findings, "train_step", steps):
        fine_tune(parent, site, tmp_path / "run")
    shutil.rmtree(parent)
    run = fine_tune(parent, site, tmp_path / "run", resume=True)
    assert same_weights(run, tuned[0])
    assert read_training(run)["judgements"] == read_training(tuned[0])["judgements"]


def test_the_other_findings_imitate_the_parent_and_keep_its_thresholds(several, site, tmp_path):
    def scores(model):
        results = Predictor(model).score_many(sorted(site.glob("*.png"))[:16])
        return np.array(
            [[r.findings[name].logit for name in ("EFFUSION", "MASS")] for r in results]
        )

    changes = {"folds": 0, "films_per_epoch": 160, "learning_rate": 4e-3}
    kept, free = (
        fine_tune(several, site, tmp_path / str(w), keep_weight=w, **changes) for w in (1, 0)
    )
    drift = [np.abs(scores(run) - scores(several)).mean() for run in (kept, free)]
    assert drift[0] < drift[1] / 2
    points = [Predictor(model).operating_points["EFFUSION"] for model in (several, kept, free)]
    assert [(p.measured, p.can_flag) for p in points] == [
        (True, True),
        (False, True),
        (False, False),
    ]
    assert points[1].threshold == points[0].threshold and points[1].inherited_from == "several"


def test_a_parent_of_one_finding_keeps_its_outline_without_masks(ward, site, tmp_path):
    def outlines(model):
        network = load_classifier(model)
        inputs = LungXImageProcessor.from_pretrained(model)(pictures, return_tensors="pt")
        return network(**inputs).lung_logits.sigmoid().detach()

    pictures = sorted(site.glob("*.png"))[:16]
    changes = {"films_per_epoch": 160, "learning_rate": 8e-3}
    parent = train_tiny("qcsa", ward, tmp_path / "parent", findings=["pneumonia"], **changes)
    # So short a run moves the outline too little for the usual weight to push back.
    changes = {"folds": 0, "epochs": 1, "films_per_epoch": 320, "learning_rate": 2e-3}
    kept, free = (
        fine_tune(parent, site, tmp_path / str(w), keep_weight=w, **changes) for w in (10_000, 0)
    )
    drift = [(outlines(run) - outlines(parent)).abs().mean() for run in (kept, free)]
    assert drift[0] < drift[1] / 2


def test_films_that_the_parent_saw_judge_nothing(trained, hospital, tmp_path, capsys):
    fine_tune(trained("qcsa"), hospital, tmp_path, folds=0)
    assert "both classes among films that neither has seen" in capsys.readouterr().out


def test_a_test_split_judges_and_a_new_finding_stands_alone(trained, tmp_path, capsys):
    for index in range(30):
        split, label = "test" if index < 6 else "train", ("NORMAL", "Tuberculosis")[index % 2]
        films.write_film(
            tmp_path / "films" / split / label / f"{index}.png", 6000 + index, index % 2
        )
    fine_tune(trained("qcsa"), tmp_path / "films", tmp_path / "run", folds=2)
    said = capsys.readouterr().out
    assert "TUBERCULOSIS on 6 test films" in said and "qcsa does not report TUBERCULOSIS" in said


def test_any_recipe_can_be_cross_validated(ward, tmp_path, capsys):
    record = read_training(train_tiny("qcsa", ward, tmp_path, folds=2, helper_findings=["MASS"]))
    assert [(j["finding"], j["verdict"]) for j in record["judgements"]] == [
        ("PNEUMONIA", None),
        ("EFFUSION", None),
    ]
    assert capsys.readouterr().out.count("Across the folds") == 2


@pytest.mark.parametrize(
    ("gaps", "threshold", "count", "said"),
    [
        ((3, 1), 0, 200, "better"),
        ((1, 3), 0, 200, "worse"),
        ((3, 2), -4, 600, "worse"),  # It ranks better, but flags everything.
        ((1.2, 1), 0, 12, "too few films to tell"),
    ],
)
def test_the_verdict(gaps, threshold, count, said):
    random, labels = np.random.default_rng(0), np.arange(count) % 2
    first, second = (gap * (labels - 0.5) + random.normal(size=count) for gap in gaps)
    found = differences(labels, Answers(first, threshold), Answers(second, 0), np.arange(count))
    assert verdict(found) == said and said in sentence("new", "old", found)
    assert ("though it gains" in sentence("new", "old", found)) == bool(threshold)
    assert ("in specificity" in "".join(trade("new", "old", found))) == (count > 12)
