"""The report's options, with values worked out from its table of films alone."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics as sk

from lungx_hf import LungXError, Predictor
from lungx_hf.cli import app
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.metrics import estimate_metrics
from lungx_hf.evaluation.subgroups import USUAL, groups_of
from lungx_hf.hub.model_repo import write_model_repo
from lungx_hf.models.loading import load_classifier
from tests.support import films
from tests.support.browser import chromium

WARDS = ["ICU", " icu", "<b>Secret ward", "=Clinic", ""]


def lungx(*words):
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Sixty DICOM films of two makers, a tenth of them mislabelled, and a photo."""
    folder, rows = tmp_path_factory.mktemp("site"), []
    for index in range(60):
        pixels, boxes = films.synthetic(7000 + index, index % 2)
        maker = "Acme" if index % 4 < 2 else "Bolt"
        (folder / f"{index}.dcm").write_bytes(films.dicom(pixels, Manufacturer=maker))
        label = index % 2 ^ (index % 10 == 3 or index % 20 == 4)
        rows.append(
            [
                f"{index}.dcm",
                label,
                f"P{index // 4}",
                WARDS[index % 5],
                50 + index,
                json.dumps(boxes * label),
            ]
        )
    (folder / "photo.png").write_bytes(films.encode(films.photo()))
    rows.append(["photo.png", 1, "", "ICU", "", ""])
    pd.DataFrame(rows, columns=["file", "label", "patient", "Care Unit", "Weight", "boxes"]).to_csv(
        folder / "labels.csv", index=False
    )
    return folder


@pytest.fixture(scope="module")
def made(site, trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    flags = [
        "--by",
        "care_unit",
        "--by",
        "Weight",
        "--by",
        "view",
        "--threshold",
        0.49,
        "--prevalence",
        0.02,
    ]
    said = lungx("evaluate", "--data", site, "--model", trained("lungx"), "--model", "lungx-mini", "--out", out, "--no-all-explanations", *flags)  # fmt: skip
    return (
        json.loads((out / "report.json").read_text()),
        pd.read_csv(out / "predictions.csv"),
        out,
        said,
    )


def by_hand(rows, threshold=0.49):
    rows = rows[rows.status == "ok"]
    sick, flagged = rows.truth == "PNEUMONIA", rows.probability >= threshold
    return {
        "recall": flagged[sick].mean(),
        "specificity": (~flagged[~sick]).mean(),
        "precision": sick[flagged].mean(),
        "npv": (~sick[~flagged]).mean(),
        "accuracy": (sick == flagged).mean(),
        "balanced_accuracy": (flagged[sick].mean() + (~flagged[~sick]).mean()) / 2,
        "f1": sk.f1_score(sick, flagged),
        "auc": sk.roc_auc_score(sick, rows.probability),
        "average_precision": sk.average_precision_score(sick, rows.probability)
        if sick.any()
        else np.nan,
    }


def agree(estimates, expected):
    found = {name: estimates[name]["value"] if estimates[name] else np.nan for name in expected}
    assert found == pytest.approx(expected, nan_ok=True)


def at_two_percent(found):
    hits, alarms = 2 * found["recall"], 98 * (1 - found["specificity"])
    with np.errstate(invalid="ignore"):
        return {"precision": hits / (hits + alarms), "npv": (98 - alarms) / (100 - hits - alarms)}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_every_figure_follows_from_the_predictions(made):
    report, table, *_ = made
    for result in report["results"]:
        rows = table[table.model == result["model"]]
        read = rows[rows.status == "ok"]
        assert set(rows.threshold) == {result["threshold"]} == {0.49}
        agree(result["metrics"], by_hand(rows))
        agree(result["at_prevalence"], at_two_percent(by_hand(rows)))
        for point in result["operating_table"]:
            found = by_hand(rows, point["threshold"])
            agree(
                point,
                {name: found[name] for name in ("recall", "specificity")} | at_two_percent(found),
            )
            assert found[point["kind"].replace("sensitivity", "recall")] >= point["share"] - 1e-9
        for column, division in result["subgroups"].items():
            for group in division["groups"]:
                own = rows[rows[f"by_{column}"].str.removeprefix("'") == group["name"]]
                assert (group["films"], group["no_score"]) == (
                    (own.status == "ok").sum(),
                    (own.status != "ok").sum(),
                )
                if group["films"]:
                    agree(group["metrics"], by_hand(own))
        sick = (read.truth == "PNEUMONIA").to_numpy(int)
        again = estimate_metrics(sick, read.probability.to_numpy(), 0.49, read.patient.to_numpy())
        assert (
            again["auc"] == pytest.approx(result["metrics"]["auc"]) and read.patient.nunique() == 15
        )
        boxed = read.dropna(subset="peaks")[["boxes", "peaks"]].map(json.loads)
        hits = [0 <= p["evidence"][0] - b[0] <= b[2] and 0 <= p["evidence"][1] - b[1] <= b[3] for [b], p in boxed.to_numpy()]  # fmt: skip
        assert result["pointing"]["hits"]["evidence"]["value"] == pytest.approx(np.mean(hits))
    first, second = (by_hand(table[table.model == model]) for model in ("lungx", "lungx-mini"))
    agree(
        report["differences"][0],
        {m: first[m] - second[m] for m in ("auc", "recall", "specificity")},
    )


def test_groups_by_any_column_and_by_the_maker(made):
    subgroups = made[0]["results"][0]["subgroups"]
    sizes = {
        c: {g["name"]: (g["films"], g["no_score"]) for g in s["groups"]}
        for c, s in subgroups.items()
    }
    assert sizes["care_unit"] == {
        "<b>Secret ward": (12, 0),
        "=Clinic": (12, 0),
        "ICU": (24, 1),
        "unknown": (12, 0),
    }
    assert sizes["manufacturer"] == {"ACME": (30, 0), "BOLT": (30, 0), "unknown": (0, 1)}
    assert list(sizes["Weight"]) == ["50 to 64", "65 to 79", "80 to 94", "95 to 109", "unknown"]


def test_it_opens_with_the_answer_and_reads_on_a_phone_and_on_paper(made):
    report, table, out, said = made
    own = table.query("model == 'lungx' and status == 'ok' and truth == 'PNEUMONIA'")
    words = f"lungx flags {(own.probability >= 0.49).sum()} of the {len(own)} films with PNEUMONIA"
    groups = [g for s in report["results"][0]["subgroups"].values() for g in s["groups"]]
    lowest = min(g["metrics"]["recall"]["value"] for g in groups if g["with_it"] >= 10)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((out / "report.html").as_uri())
        answer = page.locator("section.answer").inner_text()
        assert words in answer and words in said and "Another 1 got no score" in answer
        assert re.search(rf"finds fewest where .*: {lowest:.1%}", answer)
        assert re.search("is (better|worse) than|too few films to tell", answer)
        assert page.locator("td b, th b").count() == 0
        overflow = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
        assert not page.locator("html, .scroll").evaluate_all(overflow)
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins.
        assert not page.locator("html, .scroll, .plot-frame").evaluate_all(overflow)


def test_no_group_of_a_site_is_published(site, trained, tmp_path):
    load_classifier(trained("qcsa")).save_pretrained(tmp_path / "model")
    evaluate(
        [tmp_path / "model"],
        [str(site)],
        tmp_path / "out",
        by=["Care Unit"],
        store=True,
        all_explanations=False,
    )
    write_model_repo(tmp_path / "model", "ada/model", tmp_path / "repo")
    published = "".join(
        (tmp_path / "repo" / name).read_text() for name in ("README.md", "evaluation.json")
    )
    assert "Secret" in (tmp_path / "out/report.json").read_text()
    assert (
        "Secret" not in published
        and "ACME" not in published
        and "Care Unit" not in published.partition("notes")[0]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["wing"]}, "--by wing: no label table has that column"),
        ({"prevalence": 5}, "the prevalence is 5: expected a number between 0 and 1"),
        ({"threshold": float("nan")}, "the threshold is nan"),
        ({"threshold": 0.3, "store": True}, "leave out --threshold"),
    ],
)
def test_bad_options_are_named(site, tmp_path, options, message):
    with pytest.raises(LungXError, match=message):
        evaluate(["qcsa"], [str(site)], tmp_path, **options)


def test_calibrating_for_a_specificity_and_a_prevalence(site, trained, tmp_path):
    flags = ["calibrate", "--data", site, "--model", trained("qcsa"), "--specificity", 0.8, "--out"]
    said = lungx(*flags, tmp_path / "plain")
    lungx(*flags, tmp_path / "rare", "--prevalence", 0.02)
    labels = pd.read_csv(site / "labels.csv")[:60]
    plain, rare = (
        list(Predictor(tmp_path / n).score_many(site / f for f in labels.file))
        for n in ("plain", "rare")
    )
    cleared = [
        not result.finding().present
        for result, label in zip(plain, labels.label, strict=True)
        if not label
    ]
    assert sum(cleared) == np.ceil(0.8 * len(cleared)) and [r.label for r in plain] == [
        r.label for r in rare
    ]
    low = float(re.search(rf"specificity {np.mean(cleared):.1%} \((\S+) to", said)[1])
    assert (
        45
        < low
        <= 100 * binomtest(sum(cleared), len(cleared)).proportion_ci(method="wilson").low + 0.1
    )
    assert "more films would halve" in said
    expected = expit(plain[0].logit + logit(0.02) - logit(labels.label.mean()))
    assert rare[0].probability == pytest.approx(expected, rel=0.01)


def test_predict_takes_a_threshold(predictor):
    above = predictor(films.CLEAR).probability / 2
    row = json.loads(lungx("predict", films.CLEAR, "--json", "--threshold", above))
    assert (row["label"], row["threshold"]) == ("PNEUMONIA", above)


@pytest.mark.parametrize("stray", ["#VALUE!", "inf", "about 60"])
def test_a_stray_cell_leaves_a_column_of_numbers_in_quarters(stray):
    cells = [*map(str, range(1, 17)), stray]
    table = pd.DataFrame({"groups": [json.dumps({"weight": cell}) for cell in cells]})
    groups = groups_of(table.assign(**dict.fromkeys(USUAL, np.nan))).weight
    assert list(groups[::4]) == ["1 to 4", "5 to 8", "9 to 12", "13 to 16", "other"]
