"""`lungx predict`"""

import json
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from ..findings import label_of
from .options import FilmCheck, Model, Threshold

_SHOWN_IDS = ("patient_id", "accession")


def predict(
    paths: Annotated[
        list[Path], typer.Argument(help="Films, folders, zip or tar archives, DICOMDIRs.")
    ],
    model: Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a file.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a CSV too.")] = None,
    overlays: Annotated[Path | None, typer.Option(metavar="DIR", help="Save overlays.")] = None,
    identifiers: Annotated[
        bool, typer.Option("--identifiers", help="Add each header's patient and study ids.")
    ] = False,
    studies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a CSV with a row for each study.")
    ] = None,
    dicom: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write results that a DICOM viewer opens.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the CSV of an interrupted run.")
    ] = False,
    finding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What the overlays and --threshold are about.",
            show_default="the main one",
        ),
    ] = None,
    threshold: Threshold = None,
    embeddings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each film's vector to Parquet.")
    ] = None,
    explanation: Annotated[
        str | None, typer.Option(help="evidence, grad-cam, rollout, or cbam-1 to cbam-3.")
    ] = None,
    film_check: FilmCheck = True,
    device: Annotated[
        str | None, typer.Option(help="cpu or cuda.", show_default="a GPU for large batches")
    ] = None,
) -> None:
    """Score chest X-rays: DICOM, PNG, JPEG, TIFF and more."""
    from tqdm import tqdm

    from ..inference.predictor import Predictor, device_for
    from ..inference.results import DISCLAIMER
    from ..outputs.batch import tally
    from ..outputs.job import Job

    job = Job(
        paths, csv, studies, embeddings, overlays, dicom, identifiers, finding, explanation, resume
    )
    total = sum(1 for _ in job.inputs())
    device = device or device_for(total)
    predictor = Predictor(
        model, film_check=film_check, device=device, threshold=threshold, finding=finding
    )
    width = max(12, len(label_of(predictor.findings[0], False)))
    outcomes: Counter[str] = Counter()
    bar = tqdm(total=total, unit="file", leave=False, disable=None)
    with bar, closing(job.run(predictor)) as records:
        for record in records:
            if not (as_json or outcomes):
                bar.write(f"{'RESULT':<{width}}  PROBABILITY  FILE")
            bar.write(json.dumps(record) if as_json else _line(record, predictor, width))
            sys.stdout.flush()
            outcomes[record["label"] or record["status"]] += 1
            bar.update()

    if job.results and job.results.kept_earlier:
        print(f"Nothing was scored, so {csv} keeps its earlier results.", file=sys.stderr)
    point = predictor.operating_point
    counts = tally(outcomes)
    used = f"{point.threshold:.3f}" + ("" if point.measured else " (not measured)")
    print(f"{counts}. {predictor.name}, threshold {used}. {DISCLAIMER}", file=sys.stderr)
    if unmeasured := [
        n for n in predictor.findings[1:] if not predictor.operating_points[n].measured
    ]:
        print(f"Not calibrated for these weights: {', '.join(unmeasured)}.", file=sys.stderr)
    if outcomes["error"] or outcomes.total() == outcomes["refused"] + outcomes["skipped"]:
        raise typer.Exit(1)


def _line(record: dict[str, Any], predictor: Any, width: int) -> str:
    if record["status"] == "ok":
        note = f" (corrected: {record['correction']})" if record["correction"] else ""
        flagged = [
            f"{name} {finding['probability']:.2f}"
            for name, finding in list(record["findings"].items())[1:]
            if finding["present"] and predictor.operating_points[name].can_flag
        ]
        note += f"  also flagged: {', '.join(flagged)}" if flagged else ""
        note += "".join(f"  {record[name]}" for name in _SHOWN_IDS if record.get(name))
        note += f"  ({record['message']})" if record["message"] else ""
        line = f"{record['label']:<{width}}  {record['probability']:>11.3f}  {record['file']}{note}"
    else:
        line = f"{record['status']:<{width}}  {'-':>11}  {record['message']}"
    # A file's name must not steer the terminal.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
