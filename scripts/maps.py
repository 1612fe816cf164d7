"""Which maps show something on validation films. Only those are offered, or give regions."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

from lungx_hf import Predictor
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.checkpoints.onnx_manifest import MANIFEST_FILE, source_digest
from lungx_hf.data.collections import load_collection
from lungx_hf.data.label_rules import LabelRules
from lungx_hf.data.lung_masks import MASK_SIDE, read_mask
from lungx_hf.evaluation.pointing import pointing
from lungx_hf.evaluation.scoring import score_films, scores_for
from lungx_hf.explain.explanations import describe
from lungx_hf.storage import read_json, write_json

from .sections import table, write_section

PAGE = "docs/accuracy.md"
LUNG_AUC_BAR = 0.85


def judge_maps(data: Path) -> None:
    """Store the verdicts in each shipped checkpoint, and their figures in the docs."""
    views, regions = [], []
    for model in SHIPPED:
        predictor, weak, unlocated = Predictor(model, film_check=False), [], []
        for name in predictor.explanations:
            hits, fixed, _ = _pointing(predictor, [data / "rsna"], name)[predictor.findings[0]]
            lungs = _lung_auc(predictor, data, name)
            if not (passes := hits > fixed or lungs >= LUNG_AUC_BAR):
                weak.append(name)
            figures = [f"{hits:.0%}", f"{fixed:.0%}", f"{lungs:.3f}"]
            views.append([f"`{model}`", describe(name).title, *figures, _yes(passes)])
        if len(predictor.findings) > 1:
            found = _pointing(predictor, [data / "rsna", data / "nih"], None)
            for name in predictor.findings:
                hits, fixed, films = found[name]
                if hits <= fixed:
                    unlocated.append(name)
                regions.append([name, films, f"{hits:.0%}", f"{fixed:.0%}", _yes(hits > fixed)])
        _store(predictor.folder, {"weak_explanations": weak, "unlocated_findings": unlocated})
    measures = ["Point in a box", "The best fixed point"]
    write_section(PAGE, "views", table(["Model", "View", *measures, "Lung AUC", "Offered"], views))
    write_section(PAGE, "regions", table(["Finding", "Films", *measures, "Regions"], regions))


def _pointing(
    predictor: Predictor, folders: list[Path], explanation: str | None
) -> dict[str, tuple[float, float, int]]:
    """For each finding with boxes: its share of hits, a fixed point's, and the number of films."""
    parts = []
    for folder in folders:
        collection = load_collection(folder / "validation")
        rows = np.flatnonzero([any(own.values()) for own in collection.table().boxes])
        parts.append(score_films(predictor, collection, rows, explanation).assign(origin=folder))
    scored, found = pd.concat(parts, ignore_index=True), {}
    for name in predictor.findings:
        own = scores_for(LabelRules.of(predictor.config).apply(scored, training=True), name)
        if len(own := own[(own.boxes.map(len) > 0) & (own.label == 1) & (own.status == "ok")]):
            figures = pointing({name: own})
            found[name] = figures["hits"][name]["value"], figures["fixed_point"], len(own)
    return found


def _lung_auc(predictor: Predictor, data: Path, explanation: str) -> float:
    """How well the map's heat tells lung from the rest within a film, averaged over films."""
    aucs = []
    for mask in sorted((data / "lungs/rsna/validation").glob("*.png"))[::2]:
        result = predictor(data / "rsna/validation" / f"{mask.stem}.jpg", explanation)
        lungs = read_mask(str(mask), result.film.orientation, result.region) > 127
        heat = Image.fromarray(result.heat).resize((MASK_SIDE,) * 2, Image.Resampling.BILINEAR)
        aucs.append(roc_auc_score(lungs.ravel(), np.asarray(heat).ravel()))
    return float(np.mean(aucs))


def _store(folder: Path, verdicts: dict[str, Any]) -> None:
    write_json(folder / "config.json", read_json(folder / "config.json") | verdicts)
    # The graph does not depend on these fields, so the export stays current.
    manifest = read_json(folder / MANIFEST_FILE) | {"source": source_digest(folder)}
    write_json(folder / MANIFEST_FILE, manifest)


def _yes(passes: bool) -> str:
    return "yes" if passes else "no"
