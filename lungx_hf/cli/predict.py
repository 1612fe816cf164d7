"""`lungx predict`"""

import json
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import FilmCheck, Model

_HEADER = f"{'RESULT':<12}  PROBABILITY  FILE"


def predict(
    paths: Annotated[list[Path], typer.Argument(help="Films, or folders of them.")],
    model: Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a file.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a CSV too.")] = None,
    overlays: Annotated[Path | None, typer.Option(metavar="DIR", help="Save overlays.")] = None,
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
    from ..outputs.batch import find_inputs, score_inputs, tally
    from ..outputs.results_csv import ResultsFile

    results = ResultsFile(csv) if csv else None
    outputs = [*(results.files if results else []), *([overlays] if overlays else [])]
    total = sum(1 for _ in find_inputs(paths, outputs))
    predictor = Predictor(model, film_check=film_check, device=device or device_for(total))
    records = score_inputs(predictor, find_inputs(paths, outputs), explanation, overlays)
    outcomes: Counter[str] = Counter()
    with ExitStack() as stack:
        table = stack.enter_context(results.writing()) if results else None
        bar = stack.enter_context(tqdm(total=total, unit="file", leave=False, disable=None))
        if not as_json:
            bar.write(_HEADER)
        for record in records:
            if table:
                table.write(record)
            bar.write(json.dumps(record) if as_json else _line(record))
            sys.stdout.flush()
            outcomes[record["label"] or record["status"]] += 1
            bar.update()

    if results and results.kept_earlier:
        print(f"Nothing was scored, so {csv} keeps its earlier results.", file=sys.stderr)
    point = predictor.operating_point
    counts = tally(outcomes)
    threshold = f"{point.threshold:.3f}" + ("" if point.measured else " (not measured)")
    print(f"{counts}. {predictor.name}, threshold {threshold}. {DISCLAIMER}", file=sys.stderr)
    if outcomes["error"] or outcomes.total() == outcomes["refused"] + outcomes["skipped"]:
        raise typer.Exit(1)


def _line(record: dict[str, Any]) -> str:
    if record["status"] == "ok":
        note = f" (corrected: {record['correction']})" if record["correction"] else ""
        line = f"{record['label']:<12}  {record['probability']:>11.3f}  {record['file']}{note}"
    else:
        line = f"{record['status']:<12}  {'-':>11}  {record['message']}"
    # A file's name must not steer the terminal.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
