"""`lungx push` and `lungx space`"""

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
    from ..hub.model_repo import write_model_repo
    from ..hub.uploading import publish

    print(
        publish(lambda to: write_model_repo(model, repo_id, to), repo_id, "model", public, dry_run)
    )


def space(
    repo_id: RepoId, models: Models = None, dry_run: DryRun = None, public: Public = False
) -> None:
    """Publish the page as a Gradio Space. A new Space is private."""
    from ..hub.space import write_space
    from ..hub.uploading import publish

    print(publish(lambda to: write_space(models or [], to), repo_id, "space", public, dry_run))
