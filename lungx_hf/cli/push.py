"""`lungx push` and `lungx space`"""

from functools import partial
from typing import Annotated

import typer

from .options import MODEL_HELP, DryRun, Models, Public

RepoId = Annotated[str, typer.Argument(help="Such as user/name.")]


def push(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    repo_id: RepoId,
    dry_run: DryRun = None,
    public: Public = False,
) -> None:
    """Publish a checkpoint and its card on the Hugging Face Hub. A new repository is private."""
    from ..hub.model_repo import push_checkpoint, write_model_repo
    from ..hub.uploading import rehearse

    if dry_run:
        print(rehearse(partial(write_model_repo, model, repo_id), repo_id, dry_run))
    else:
        print(f"Published {push_checkpoint(model, repo_id, not public).repo_url}")


def space(
    repo_id: RepoId, models: Models = None, dry_run: DryRun = None, public: Public = False
) -> None:
    """Publish the page as a Gradio Space. A new Space is private."""
    from ..hub.space import write_space
    from ..hub.uploading import rehearse, upload

    write = partial(write_space, models or [])
    if dry_run:
        print(rehearse(write, repo_id, dry_run))
    else:
        print(f"Published {upload(write, repo_id, 'space', not public).repo_url}")
