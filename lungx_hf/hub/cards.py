"""Model cards, made from a checkpoint's own records."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..checkpoints.locating import SHIPPED
from ..checkpoints.operating_point import read_points
from ..checkpoints.records import (
    classifier_config,
    count_parameters,
    read_evaluation,
    read_training,
)
from ..evaluation.summary import METRIC_TITLES
from ..evaluation.templates import environment
from ..findings import findings_of
from ..sources import SOURCES, adults_only

_MARKUP = str.maketrans({sign: f"&#{ord(sign)};" for sign in "<>&|[]*`\\!"} | {"\n": " "})


def make_card(folder: Path, weights: str, repo_id: str) -> ModelCard:
    """`repo_id` is what the usage example loads: a Hub id, or a shipped name."""
    config, training = classifier_config(folder), read_training(folder, weights)
    results = read_evaluation(folder, weights).get("results", [])
    lineage = read_training(folder)
    sources, taught_by = lineage.get("sources", []), lineage.get("taught_by", {})
    name, points = repo_id.rpartition("/")[2], read_points(config, weights)
    main = next(iter(points))
    pretrained = [config[part] for part in ("backbone", "transformer") if part in config]
    restricted = any(SOURCES[source].research_only for source in sources if source in SOURCES)
    metadata = ModelCardData(
        model_name=name,
        license="other" if restricted else "apache-2.0",
        license_name="research-only" if restricted else None,
        base_model=[f"timm/{part}" for part in pretrained] or None,
        datasets=[_slug(source) for source in sources] or None,
        library_name="transformers",
        pipeline_tag="image-classification",
        tags=["chest-x-ray", *(_slug(name.lower()) for name in points), "medical", "lungx"],
        eval_results=_eval_results(results, main) or None,
    )
    jinja = environment(__package__, autoescape=False)
    jinja.filters["text"] = lambda words: str(words).translate(_MARKUP)
    body = jinja.get_template("card.md.jinja").render(
        name=name,
        repo_id=repo_id,
        shipped=repo_id in SHIPPED,
        config=config,
        parameters=count_parameters(folder),
        main=main,
        points=points,
        point=points[main],
        taught_by=taught_by,
        caveat=adults_only(list(points), taught_by),
        derived=config.get("derived_findings") or {},
        all_results=results,
        training=training,
        sources={source: SOURCES.get(source) for source in sources},
        results=[result for result in results if result["finding"] == main],
    )
    return ModelCard(f"---\n{metadata.to_yaml()}\n---\n\n{body}")


def card_plots(folder: Path, weights: str, repo_id: str) -> dict[str, bytes]:
    """Each of the card's plots as a PNG, by the path that the card gives it."""
    from ..evaluation.plots import plot_curves, plot_history

    name, pictures = repo_id.rpartition("/")[2], {}
    main = findings_of(classifier_config(folder))[0]
    if results := [
        r for r in read_evaluation(folder, weights).get("results", []) if r["finding"] == main
    ]:
        pictures["curves"] = plot_curves({result["collection"]: result for result in results})
    if history := read_training(folder, weights).get("history"):
        pictures["training"] = plot_history(history)
    return {f"plots/{name}-{kind}.png": png for kind, png in pictures.items()}


def write_card(folder: Path, weights: str, repo_id: str, path: Path) -> None:
    """The card at `path`, and its plots beside it."""
    make_card(folder, weights, repo_id).save(path)
    for name, png in card_plots(folder, weights, repo_id).items():
        (path.parent / name).parent.mkdir(exist_ok=True)
        (path.parent / name).write_bytes(png)


def _slug(name: str) -> str:
    """The Hub takes only ids here."""
    return re.sub(r"[^\w./-]+", "-", name, flags=re.ASCII).strip("-./") or "films"


def _eval_results(results: list[dict[str, Any]], main: str) -> list[EvalResult]:
    return [
        EvalResult(
            task_type="image-classification",
            dataset_type=_slug(result["collection"]),
            dataset_name=result["title"],
            metric_type="roc_auc" if metric == "auc" else metric,
            metric_name=METRIC_TITLES[metric]
            + f" ({result['finding']})" * (result["finding"] != main),
            metric_value=round(estimate["value"], 4),
        )
        for result in results
        for metric in ("auc", "accuracy", "recall", "specificity")
        if (estimate := result["metrics"][metric])
    ]
