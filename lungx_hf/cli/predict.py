"""`lungx predict`"""

import json
import sys
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from ..findings import label_of
from . import options

if TYPE_CHECKING:
    from ..inference.predictor import Predictor

_SHOWN_IDS = ("patient_id", "accession")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@options.model
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each file.")
@options.output("--csv", "FILE", "Write a CSV too.")
@options.output("--overlays", "DIR", "Save overlays.")
@options.flag("--identifiers", "Add each header's patient and study ids.")
@options.output("--studies", "FILE", "Write a CSV with a row for each study.")
@options.output("--dicom", "DIR", "Write results that a DICOM viewer opens.")
@options.flag("--resume", "Go on from the CSV of an interrupted run.")
@click.option(
    "--finding",
    metavar="NAME",
    help="What the overlays and --threshold are about.",
    show_default="the main one",
)
@options.threshold
@options.output("--embeddings", "FILE", "Write each film's vector to Parquet.")
@click.option(
    "--explanation",
    help="The kind of map: evidence, grad-cam, rollout, cbam-1 to -3, or spatial-1 to -4.",
)
@options.film_check
@click.option("--device", help="cpu or cuda.", show_default="a GPU for large batches")
def predict(
    model: str | None,
    as_json: bool,
    threshold: float | None,
    film_check: bool,
    device: str | None,
    **work: Any,
) -> None:
    """Score chest X-rays: DICOM, PNG, JPEG, TIFF and more.

    PATHS are films, folders, zip or tar archives, or DICOMDIRs.
    """
    from tqdm import tqdm

    from ..inference.predictor import Predictor, device_for
    from ..inference.results import DISCLAIMER
    from ..outputs.batch import tally
    from ..outputs.job import Job

    job = Job(**work)
    total = sum(1 for _ in job.inputs())
    device = device or device_for(total)
    predictor = Predictor(
        model, film_check=film_check, device=device, threshold=threshold, finding=job.finding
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
        print(f"Nothing was scored, so {job.csv} keeps its earlier results.", file=sys.stderr)
    point = predictor.operating_point
    counts = tally(outcomes)
    used = f"{point.threshold:.3f}" + ("" if point.measured else " (not measured)")
    print(f"{counts}. {predictor.name}, threshold {used}. {DISCLAIMER}", file=sys.stderr)
    if unmeasured := [
        n for n in predictor.findings[1:] if not predictor.operating_points[n].measured
    ]:
        print(f"Not calibrated for these weights: {', '.join(unmeasured)}.", file=sys.stderr)
    if outcomes["error"] or outcomes.total() == outcomes["refused"] + outcomes["skipped"]:
        sys.exit(1)


def _line(record: dict[str, Any], predictor: "Predictor", width: int) -> str:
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
