"""The page as a Gradio Space: a folder that installs and serves by itself."""

import re
import shutil
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from huggingface_hub import SpaceCard, SpaceCardData

from ..checkpoints.locating import SHIPPED, display_name
from ..inference.results import DISCLAIMER

_PACKAGE = Path(__file__).parent.parent
_APP = """from pathlib import Path

from lungx_hf.demo.server import serve

serve([Path(__file__).parent / "models" / name for name in {names!r}], hosted=True)
"""


def write_space(models: Sequence[str], folder: Path) -> None:
    """The installed package, any further `models`, and the versions that it runs with here."""
    shutil.copytree(_PACKAGE, folder / _PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    further = {display_name(m).replace("/", "--"): m for m in models if m not in SHIPPED}
    for name, model in further.items():
        from .model_repo import write_model_repo

        write_model_repo(model, re.sub(r"[^\w.-]", "-", name), folder / "models" / name)
    (folder / "app.py").write_text(_APP.format(names=list(further)), encoding="utf-8")
    (folder / "requirements.txt").write_text("".join(_pinned_requirements()), encoding="utf-8")
    about = SpaceCardData(
        title="LungX",
        sdk="gradio",
        sdk_version=metadata.version("gradio"),
        python_version=f"{sys.version_info.major}.{sys.version_info.minor}",
        app_file="app.py",
        license="apache-2.0",
    )
    body = (
        f"What does a chest X-ray show, how likely, and where? {DISCLAIMER}\n\n"
        "Uploads go to someone else's server, so de-identify every film first.\n"
    )
    SpaceCard(f"---\n{about.to_yaml()}\n---\n\n# LungX\n\n{body}").save(folder / "README.md")


def _pinned_requirements() -> list[str]:
    """Spaces installs Gradio with extras beside these, so what Gradio needs is left unpinned."""
    needed = [line for line in metadata.requires("lungx-hf") or [] if "extra ==" not in line]
    gradios = {_package(line) for line in metadata.requires("gradio") or []}
    # A local suffix such as +cpu names a build that PyPI does not have.
    return [
        f"{line}\n"
        if (name := _package(line)) in gradios
        else f"{name}=={metadata.version(name).partition('+')[0]}\n"
        for line in needed
    ]


def _package(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")
