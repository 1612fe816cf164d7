"""Measure the shipped checkpoints, and rewrite the figures of the README, docs and cards."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lungx_hf import Predictor, checkpoint
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.checkpoints.records import EVALUATION_FILE
from lungx_hf.data.adapters.rsna import NORMAL
from lungx_hf.data.collections import load_collection
from lungx_hf.data.labels import Labelling
from lungx_hf.data.schema import TEST
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.scoring import score_films, scores_for
from lungx_hf.evaluation.summary import TOGETHER, with_interval
from lungx_hf.explain.explanations import describe
from lungx_hf.findings import DEFAULT_FINDING
from lungx_hf.hub.cards import write_card
from lungx_hf.storage import read_json, write_json

from .maps import judge_maps
from .photos import spoilt_films
from .sections import ROOT, table, write_section

COLLECTIONS = ("kermany", "rsna", "outside")
TITLES = {
    "kermany": "Kermany test films (children, Guangzhou)",
    "rsna": "RSNA test films (mostly adults, NIH)",
    "outside": "Other hospitals (public COVID-19 and teaching collections)",
    "NORMAL": "Normal films from Yakutsk (Sakha-TB)",
    "nih": "NIH test films (adults)",
}
PAGE = "docs/accuracy.md"

# Title, collection, path into its result, and the best published figure. The README takes the
# rows that have one or are marked "".
_ROWS: list[tuple[str, str, str, str | None]] = [
    ("Kermany: accuracy", "kermany", "metrics.accuracy", "94.6%"),
    ("Kermany: AUC", "kermany", "metrics.auc", "0.991"),
    ("Kermany: sensitivity", "kermany", "metrics.recall", None),
    ("Kermany: specificity", "kermany", "metrics.specificity", None),
    ("RSNA: AUC against Normal", "rsna", "rsna.auc_normal", "0.945 *"),
    ("RSNA: AUC at the challenge's mix", "rsna", "rsna.auc_mix", "0.899 *"),
    ("RSNA: sensitivity", "rsna", "metrics.recall", None),
    ("RSNA: specificity", "rsna", "metrics.specificity", None),
    ("RSNA: strongest point in a box", "rsna", "pointing.hits.evidence", "84% *"),
    ("Other hospitals: AUC", "outside", "metrics.auc", ""),
    ("Other hospitals: sensitivity", "outside", "metrics.recall", ""),
    ("Other hospitals: specificity", "outside", "metrics.specificity", ""),
    ("Yakutsk's normal films: specificity", "NORMAL", "metrics.specificity", ""),
]
# TorchXRayVision's BENCHMARKS.md, on its own split of NIH.
_PEER = {
    "EFFUSION": "0.85", "CARDIOMEGALY": "0.88", "ATELECTASIS": "0.76", "PNEUMOTHORAX": "0.75",
    "MASS": "0.80",
}  # fmt: skip

Results = dict[tuple[str, str], dict[str, Any]]


def by_model_and_collection(report: dict[str, Any]) -> Results:
    return {
        (r["model"], r["collection"]): r
        for r in report["results"]
        if r["finding"] == DEFAULT_FINDING
    }


def figure(result: dict[str, Any], path: str) -> str:
    found: Any = result
    for key in path.split("."):
        found = found[key]
    return with_interval(found, "auc" if "auc" in path else "share")


def main(data: Path, out: Path) -> None:
    normal = out / "NORMAL/NORMAL"  # A collection that has this one class.
    normal.parent.mkdir(parents=True, exist_ok=True)
    normal.unlink(missing_ok=True)
    normal.symlink_to((data / "tuberculosis/NORMAL").absolute())
    folders = [*(str(data / name) for name in COLLECTIONS), str(normal.parent)]
    judge_maps(data)
    main_only = Labelling(findings=[DEFAULT_FINDING])
    report = evaluate(SHIPPED, folders, out, labelling=main_only, store=True, titles=TITLES)
    results = by_model_and_collection(report)
    headings = ["", *(f"`{name}`" for name in SHIPPED), "Best published"]
    rows = [
        [title, *(figure(results[model, collection], path) for model in SHIPPED), published]
        for title, collection, path, published in _ROWS
    ]
    write_section("README.md", "headline", table(headings, [r for r in rows if r[-1] is not None]))
    errors = [f"{results[model, TOGETHER]['calibration_error']:.3f}" for model in SHIPPED]
    thresholds = [f"{results[model, TOGETHER]['threshold']:.3f}" for model in SHIPPED]
    rows += [["Calibration error, both test sets", *errors, ""], ["Threshold", *thresholds, ""]]
    rows += [["Largest gap between the engines", *(_engine_gap(m, data) for m in SHIPPED), ""]]
    write_section(PAGE, "figures", table(headings, [[cell or "" for cell in row] for row in rows]))
    write_section(PAGE, "pointing", _pointing(results))
    write_section(PAGE, "refusals", _refusals(results))
    write_section(PAGE, "findings", _other_findings(Predictor(), data, out / "nih"))
    write_section(PAGE, "spoilt", spoilt_films(data / "rsna/test", Predictor()))
    for name in SHIPPED:
        weights = Predictor(name).engine.fingerprint
        write_card(checkpoint(name), weights, name, ROOT / "model_cards" / f"{name}.md")


def _other_findings(predictor: Predictor, data: Path, out: Path) -> str:
    """NIH's own word for the main finding means something else, so that one is left out."""
    results = evaluate(
        [predictor.name],
        [str(data / "nih")],
        out,
        labelling=Labelling(findings=predictor.findings[1:]),
        all_explanations=False,
        titles=TITLES,
    )["results"]
    stored = read_json(predictor.folder / EVALUATION_FILE)
    stored["results"] += results
    write_json(predictor.folder / EVALUATION_FILE, stored)
    rows = [
        [result["finding"], sum(result["confusion"][1])]
        + [figure(result, f"metrics.{name}") for name in ("auc", "recall", "specificity")]
        + [_PEER.get(result["finding"], "")]
        for result in results
    ]
    headings = ["Finding", "Films with it", "AUC", "Sensitivity", "Specificity", "Peer's AUC *"]
    brief = [[row[0], row[2], row[-1]] for row in rows]
    write_section("README.md", "findings", table(["Finding", "AUC", "TorchXRayVision *"], brief))
    unchecked = Predictor(predictor.name, film_check=False)
    flagged = [_any_flag(unchecked, data / "rsna" / split) for split in ("validation", "test")]
    return (
        f"{table(headings, rows)}\n\nOf RSNA's Normal films, {flagged[0]:.1%} of the validation "
        f"split and {flagged[1]:.1%} of the test split get any flag. The lungs' outline has a mean "
        f"Dice of {_dice(unchecked, data):.3f} on RSNA's test films."
    )


def _any_flag(predictor: Predictor, folder: Path) -> float:
    table = load_collection(folder).table()
    results = (predictor(folder / name) for name in table.name[table.category == NORMAL])
    return float(np.mean([any(f.present for f in each.findings.values()) for each in results]))


def _dice(predictor: Predictor, data: Path) -> float:
    overlaps = []
    for path in sorted((data / "lungs/rsna/test").glob("*.png")):
        found = predictor(data / "rsna/test" / f"{path.stem}.jpg").lungs
        assert found is not None
        drawn = np.asarray(Image.open(path).convert("L").resize(found.shape[::-1])) > 127
        overlaps.append(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))
    return float(np.mean(overlaps))


def _engine_gap(model: str, data: Path) -> str:
    """In probability, between ONNX Runtime and PyTorch, over every fifth test film."""
    engines, gaps = [Predictor(model, engine="onnx"), Predictor(model, engine="torch")], []
    for name in COLLECTIONS[:2]:
        collection = load_collection(data / name)
        rows = np.flatnonzero(collection.table().split == TEST)[::5]
        onnx, pytorch = (
            scores_for(score_films(engine, collection, rows), DEFAULT_FINDING).probability
            for engine in engines
        )
        gaps.append((onnx - pytorch).abs().max())
    return f"{max(gaps):.6f}"


def _pointing(results: Results) -> str:
    pointing = [results[model, "rsna"]["pointing"] for model in SHIPPED]
    names = dict.fromkeys(name for each in pointing for name in each["hits"])
    rows = [
        [describe(name).title]
        + [with_interval(p["hits"][name], "share") if name in p["hits"] else "" for p in pointing]
        for name in names
    ]
    rows.append(["The best fixed point", *(f"{each['fixed_point']:.1%}" for each in pointing)])
    return table(["Strongest point of", *(f"`{name}`" for name in SHIPPED)], rows)


def _refusals(results: Results) -> str:
    fields = ("films", "refused", "unreadable", "corrected")
    counts = {name: each["counts"] for (_, name), each in results.items() if name in TITLES}
    rows = [[TITLES[name], *(count[field] for field in fields)] for name, count in counts.items()]
    return table(["", *(field.capitalize() for field in fields)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=f"see {PAGE}")
    parser.add_argument("--out", type=Path, default=Path("runs/figures"))
    main(**vars(parser.parse_args()))
