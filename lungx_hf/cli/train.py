"""`lungx train`, and the same command for `accelerate launch train_accelerate.py`."""

import logging
from pathlib import Path
from typing import Any

import click

from ..errors import LungXError
from . import options
from .errors import run
from .push import push


@click.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
@options.data
@options.output("--output-dir", "DIR", "A new folder; it becomes the checkpoint.", required=True)
@click.option("--recipe", help="A shipped recipe or a YAML file.", show_default="lungx-mini")
@options.findings
@options.films
@options.flag("--resume", "Go on with an interrupted run.")
@click.option("--log-with", multiple=True, help="An Accelerate tracker, such as tensorboard.")
@click.option(
    "--export/--no-export",
    default=True,
    help="End with lungx export, so that the checkpoint starts quickly.",
)
@click.option("--push-to-hub", metavar="REPO_ID", help="Push the best checkpoint, privately.")
@click.pass_context
def train(
    context: click.Context,
    data: tuple[str, ...],
    output_dir: Path,
    recipe: str | None,
    findings: tuple[str, ...],
    films: str | None,
    resume: bool,
    log_with: tuple[str, ...],
    export: bool,
    push_to_hub: str | None,
) -> None:
    """Train or fine-tune a model.

    Any field of the recipe is a flag too: --max-steps 100, --batch-size 16, --folds 5.
    """
    from transformers.utils.logging import disable_progress_bar

    from ..training.devices import is_main_process
    from ..training.recipe import load_recipe
    from ..training.run import train as train_run

    disable_progress_bar()
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the head that is not used.
    overrides = parse_overrides(context.args) | ({"findings": list(findings)} if findings else {})
    overrides |= {"films": str(Path(films).expanduser().absolute())} if films else {}
    chosen = load_recipe(recipe or "lungx-mini", overrides) if recipe or overrides else None
    if push_to_hub:
        from ..hub.uploading import check_login

        check_login(push_to_hub)
    train_run(chosen, data, output_dir, resume, log_with)
    if export and is_main_process():
        _export(output_dir)
    if push_to_hub and is_main_process():
        context.invoke(push, model=str(output_dir.absolute()), repo_id=push_to_hub)


def _export(folder: Path) -> None:
    """A network that cannot be exported still runs on PyTorch."""
    from torch.onnx import OnnxExporterError

    from ..checkpoints.architectures import CLASSIFIER_TYPES
    from ..checkpoints.onnx_export import export_onnx
    from ..checkpoints.onnx_manifest import current_manifest
    from ..checkpoints.records import read_record
    from ..models.loading import load_classifier

    is_classifier = read_record(folder / "config.json").get("model_type") in CLASSIFIER_TYPES
    if is_classifier and not current_manifest(folder):
        try:
            export_onnx(load_classifier(folder), folder)
        except OnnxExporterError:
            print("This network has no ONNX form, so it will predict with PyTorch.")


def parse_overrides(words: list[str]) -> dict[str, Any]:
    """`--name value` or `--name=value`, each value as in YAML. A flag alone means true."""
    import yaml

    given: list[list[str]] = []
    for word in words:
        if word.startswith("--"):
            given.append(word[2:].split("=", 1))
        elif given and len(given[-1]) == 1:
            given[-1].append(word)
        else:
            raise LungXError(f"unexpected {word!r}: write a recipe's field as --name value")
    overrides = {}
    for flag, *value in given:
        name = flag.replace("-", "_")
        if name in overrides:
            raise LungXError(f"--{flag} is given twice: write a list as '[a, b]'")
        if not value:
            name, value = name.removeprefix("no_"), [str(not name.startswith("no_"))]
        try:
            # Labels are words: YAML would make `-` a list, `no` false and `010` eight.
            if name.endswith("_labels"):
                listed = value[0].startswith("[")
                overrides[name] = yaml.load(value[0], yaml.BaseLoader) if listed else value[0]
            else:
                overrides[name] = yaml.safe_load(value[0])
        except yaml.YAMLError:
            raise LungXError(f"--{flag} is {value[0]!r}, which is not a YAML value") from None
    return overrides


def main() -> None:
    run(train)
