"""Put a finished run into the package: python -m scripts.ship RUN NAME"""

import shutil
import sys
from pathlib import Path

from lungx_hf.checkpoints.locating import PACKAGED, weight_files
from lungx_hf.checkpoints.onnx_export import export_onnx
from lungx_hf.checkpoints.records import TRAINING_FILE, read_training
from lungx_hf.data.seen import ROLES, SeenFilms
from lungx_hf.films.film_check import FOLDER
from lungx_hf.models.loading import load_classifier
from lungx_hf.models.modeling_film_check import FilmCheckModel
from lungx_hf.storage import read_json, write_json

# A shipped checkpoint needs no copy of the code: `trust_remote_code` finds the installed classes.
_SHIM = "installed"
_SHIM_SOURCE = '''"""The installed classes, for `trust_remote_code=True`."""

from lungx_hf.auto import *  # noqa: F403
'''
_CREDITED_AS = {"effusion": "nih"}  # Its films and labels are NIH's, from a copy without names.
_MASKS = "covid-qu-ex"


def ship(run: Path, name: str) -> None:
    if read_training(run)["recipe"]["split_by_film"]:
        sys.exit("This run pooled the test films into training; its weights are never shipped.")
    target = PACKAGED / name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for path in (*weight_files(run), *run.glob("*.index.json"), run / TRAINING_FILE):
        shutil.copyfile(path, target / path.name)
    for path in run.glob("*config.json"):
        config = read_json(path)
        for key, reference in config.get("auto_map", {}).items():
            config["auto_map"][key] = _through_shim(reference)
        for pipeline in config.get("custom_pipelines", {}).values():
            pipeline["impl"] = _through_shim(pipeline["impl"])
        write_json(target / path.name, config)
    if name == FOLDER:
        model = FilmCheckModel.from_pretrained(target)
    else:
        (target / f"{_SHIM}.py").write_text(_SHIM_SOURCE)
        model = load_classifier(target)
        _credit(target / TRAINING_FILE, masks=model.config.lung_head or model.config.gates_taught)
        seen = SeenFilms.of(run)  # Shipped weights are trained on public films only.
        SeenFilms({role: seen.public[role] | seen.own[role] for role in ROLES}).write(target)
    export_onnx(model, target, borrow_weights=True)


def _credit(path: Path, masks: bool) -> None:
    """A run knows some of its data only by a folder's name."""

    def credited(sources: list[str]) -> list[str]:
        return sorted({_CREDITED_AS.get(source, source) for source in sources})

    record = read_json(path)
    record["sources"] = [*dict.fromkeys(credited(record["sources"]) + [_MASKS] * masks)]
    record["taught_by"] = {name: credited(own) for name, own in record["taught_by"].items()}
    write_json(path, record)


def _through_shim(reference: str) -> str:
    return f"{_SHIM}.{reference.partition('.')[2]}"


if __name__ == "__main__":
    ship(Path(sys.argv[1]), sys.argv[2])
