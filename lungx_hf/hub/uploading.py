"""Sending a folder to the Hub in one commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import validate_repo_id

from ..errors import LungXError
from ..storage import new_folder

# Files of an earlier push that would shadow new weights, or describe old ones.
_REPLACED = (
    "model*.safetensors*", "onnx/*", "plots/*", "evaluation.json", "training.json",
    "seen-public.json", "lungx_hf/*", "models/*",
)  # fmt: skip
_RECORDS = (
    "config.json", "preprocessor_config.json", "training.json", "evaluation.json",
    "seen-public.json", "onnx/manifest.json",
)  # fmt: skip
_REFUSALS = {
    401: "the Hub did not accept your token; run `hf auth login`",
    403: "the Hub refused: your token may not write there",
}


def rehearse(write: Callable[[Path], None], repo_id: str, folder: Path) -> str:
    """Have `write` fill `folder` with what would go up. Says what was done."""
    _check_name(repo_id)
    with new_folder(folder) as staging:
        write(staging)
    return f"Wrote what would be uploaded to {folder}. Nothing was sent."


def check_login(repo_id: str, token: str | bool | None = None) -> None:
    _check_name(repo_id)
    if not isinstance(token, str) and not get_token():
        raise LungXError("no Hugging Face token: run `hf auth login`, or set HF_TOKEN")


def upload(
    write: Callable[[Path], None],
    repo_id: str,
    repo_type: str,
    private: bool,
    token: str | bool | None = None,
    **commit: Any,
) -> Any:
    """`private` applies to a new repository; an existing one keeps its visibility."""
    check_login(repo_id, token)
    api = HfApi(token=token)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write(folder)
        files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
        with _explained(repo_id):
            sdk = "gradio" if repo_type == "space" else None
            repo_id = api.create_repo(
                repo_id, private=private, repo_type=repo_type, space_sdk=sdk, exist_ok=True
            ).repo_id
            present = _files_on_branch(api, repo_id, repo_type, commit.get("revision"))
            operations: list[Any] = [CommitOperationAdd(*file) for file in sorted(files.items())]
            operations += [
                CommitOperationDelete(path)
                for path in present
                if path not in files and any(fnmatch(path, pattern) for pattern in _REPLACED)
            ]
            commit["commit_message"] = commit.get("commit_message") or f"Publish the {repo_type}"
            return api.create_commit(repo_id, operations, repo_type=repo_type, **commit)


def fetch_records(
    repo_id: str, folder: Path, token: str | bool | None = None, revision: str | None = None
) -> None:
    """Copy a model repository's JSON files into `folder`, if the repository exists."""
    check_login(repo_id, token)
    api = HfApi(token=token)
    with _explained(repo_id), suppress(RepositoryNotFoundError):
        full_id = repo_id if "/" in repo_id else f"{api.whoami()['name']}/{repo_id}"
        if revision and not api.revision_exists(full_id, revision):
            revision = None  # The branch will start from main.
        for name in api.list_repo_files(full_id, revision=revision):
            if name in _RECORDS:
                api.hf_hub_download(full_id, name, revision=revision, local_dir=folder)


def _files_on_branch(api: HfApi, repo_id: str, repo_type: str, branch: str | None) -> list[str]:
    try:
        return api.list_repo_files(repo_id, repo_type=repo_type, revision=branch)
    except RevisionNotFoundError:
        api.create_branch(repo_id, branch=str(branch), repo_type=repo_type, exist_ok=True)
        return api.list_repo_files(repo_id, repo_type=repo_type, revision=branch)


def _check_name(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except ValueError as error:
        raise LungXError(str(error)) from None


@contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client raises its own errors and its transport's.
        status = getattr(getattr(error, "response", None), "status_code", 0)
        detail = " ".join(str(error).split())[:300] or type(error).__name__
        reason = _REFUSALS.get(status) or (
            f"the Hub refused ({detail})" if status else f"the connection failed ({detail})"
        )
        raise LungXError(
            f"{repo_id} was not published: {reason}. Everything on disk is as it was."
        ) from error
