"""`lungx push` and `lungx space`"""

from functools import partial
from pathlib import Path

import click

from . import options

_dry_run = options.output("--dry-run", "DIR", "Write exactly what would go up, and stop.")
_public = options.flag("--public", "Make a new repository public.")


@click.command()
@click.argument("model")
@click.argument("repo_id")
@_dry_run
@_public
def push(model: str, repo_id: str, dry_run: Path | None, public: bool) -> None:
    """Publish MODEL and its card on the Hugging Face Hub.

    REPO_ID is like user/name. A new repository is private.
    """
    from ..hub.model_repo import push_checkpoint, write_model_repo
    from ..hub.uploading import rehearse

    if dry_run:
        print(rehearse(partial(write_model_repo, model, repo_id), repo_id, dry_run))
    else:
        print(f"Published {push_checkpoint(model, repo_id, not public).repo_url}")


@click.command()
@click.argument("repo_id")
@options.models
@_dry_run
@_public
def space(repo_id: str, models: tuple[str, ...], dry_run: Path | None, public: bool) -> None:
    """Publish the page as a Gradio Space.

    REPO_ID is like user/name. A new Space is private.
    """
    from ..hub.space import write_space
    from ..hub.uploading import rehearse, upload

    write = partial(write_space, models)
    if dry_run:
        print(rehearse(write, repo_id, dry_run))
    else:
        print(f"Published {upload(write, repo_id, 'space', not public).repo_url}")
