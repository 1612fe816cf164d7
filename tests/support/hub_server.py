"""A small Hugging Face Hub on loopback, speaking the protocol of the real client's source.

It has tokens, private repositories, revisions, and Git LFS uploads in one part and in many.
"""

import base64
import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import uvicorn
import yaml
from fastapi import FastAPI, HTTPException, Request, Response

from tests.support.runs import free_port

USER, TOKEN, READ_TOKEN = "ada", "hf_write", "hf_read"
_PART = 1_000_000


@dataclass
class Repo:
    private: bool
    commits: list = field(default_factory=lambda: [{}])  # Each maps paths to bytes.
    branches: dict = field(default_factory=dict)

    def sha(self, index):
        return hashlib.sha1(f"{id(self)}/{index % len(self.commits)}".encode()).hexdigest()

    def resolve(self, revision):
        for name, branch in self.branches.items():
            if revision in (name, branch.sha(-1)):
                return branch.resolve("main")
        shas = [self.sha(index) for index in range(len(self.commits))]
        if revision != "main" and revision not in shas:
            raise _error(404, "RevisionNotFound")
        index = -1 if revision == "main" else shas.index(revision)
        return self.sha(index), self.commits[index]


def _error(status, code):
    return HTTPException(status, code, {"X-Error-Code": code, "X-Error-Message": code})


def _blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _entries(files):
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents[:-1]}
    return [{"type": "directory", "path": path, "oid": "0" * 40} for path in folders] + [
        {"type": "file", "path": path, "size": len(content), "oid": _blob_id(content)}
        for path, content in files.items()
    ]


class Hub:
    def __init__(self):
        self.url = f"http://127.0.0.1:{free_port()}"
        self.repos, self.large, self.parts = {}, {}, {}
        self.multipart_uploads = 0
        self.app = FastAPI()
        self._add_writing()
        self._add_large_files()
        self._add_reading()

    def environment(self, home, token=TOKEN):
        env = {"HF_ENDPOINT": self.url, "HF_HOME": home, "HF_HUB_CACHE": home / "hub"}
        return env | {"HF_TOKEN": token, "HF_HUB_DISABLE_XET": 1, "HF_HUB_OFFLINE": 0}

    def _token(self, request):
        return request.headers.get("authorization", "").removeprefix("Bearer ")

    def _may_write(self, request):
        if self._token(request) != TOKEN:
            raise _error(403 if self._token(request) == READ_TOKEN else 401, "Forbidden")

    def _repo(self, request, kind, user, name):
        repo = self.repos.get((kind.removesuffix("s"), f"{user}/{name}"))
        if not repo or (repo.private and self._token(request) not in (TOKEN, READ_TOKEN)):
            raise _error(404 if self._token(request) else 401, "RepoNotFound")
        return repo

    def _add_writing(self):
        @self.app.post("/api/repos/create")
        async def create(request: Request):
            self._may_write(request)
            body = await request.json()
            kind, repo_id = (
                body.get("type", "model"),
                f"{body['organization'] or USER}/{body['name']}",
            )
            existed = (kind, repo_id) in self.repos
            self.repos.setdefault((kind, repo_id), Repo(body.get("visibility") == "private"))
            url = f"{self.url}/{'' if kind == 'model' else kind + 's/'}{repo_id}"
            return Response(json.dumps({"url": url}), 409 if existed else 200)

        @self.app.post("/api/{kind}/{user}/{name}/branch/{branch}")
        def create_branch(request: Request, kind: str, user: str, name: str, branch: str):
            self._may_write(request)
            repo = self._repo(request, kind, user, name)
            repo.branches.setdefault(branch, Repo(repo.private, [repo.commits[-1]]))

        @self.app.get("/api/whoami-v2")
        def whoami():
            return {"name": USER}

        @self.app.post("/api/validate-yaml")
        async def validate(request: Request):
            metadata = yaml.safe_load((await request.json())["content"].split("---")[1])
            errors = [] if isinstance(metadata, dict) else [{"message": "no metadata"}]
            return Response(json.dumps({"errors": errors, "warnings": []}), 400 if errors else 200)

        @self.app.post("/api/{kind}/{user}/{name}/preupload/{revision}")
        async def preupload(request: Request):
            self._may_write(request)
            return {
                "files": [
                    {
                        "path": file["path"],
                        "shouldIgnore": False,
                        "uploadMode": "lfs"
                        if b"\0" in base64.b64decode(file["sample"])
                        else "regular",
                    }
                    for file in (await request.json())["files"]
                ]
            }

        @self.app.post("/api/{kind}/{user}/{name}/commit/{revision}")
        async def commit(request: Request, kind: str, user: str, name: str, revision: str):
            self._may_write(request)
            repo = self._repo(request, kind, user, name)
            files, repo = dict(repo.resolve(revision)[1]), repo.branches.get(revision, repo)
            for line in map(json.loads, (await request.body()).splitlines()):
                key, value = line["key"], line["value"]
                if key == "file":
                    files[value["path"]] = base64.b64decode(value["content"])
                elif key == "lfsFile":
                    files[value["path"]] = self.large[value["oid"]]
                elif key == "deletedFile":
                    del files[value["path"]]
            repo.commits.append(files)
            prefix = "" if kind == "models" else f"{kind}/"
            url = f"{self.url}/{prefix}{user}/{name}/commit/{repo.sha(-1)}"
            return {"commitUrl": url, "commitOid": repo.sha(-1)}

    def _add_large_files(self):
        def store(oid, content):
            if hashlib.sha256(content).hexdigest() != oid:
                raise _error(400, "BadDigest")
            self.large[oid] = content

        def instructions(oid, size):
            upload = {"href": f"{self.url}/lfs/{oid}"}
            if size > _PART:
                parts = {str(n + 1): f"{upload['href']}/{n + 1}" for n in range(-(-size // _PART))}
                upload["header"] = {"chunk_size": str(_PART)} | parts
            actions = {"upload": upload, "verify": {"href": f"{self.url}/lfs-verify"}}
            return {"oid": oid, "size": size} | ({} if oid in self.large else {"actions": actions})

        @self.app.post("/{repo:path}.git/info/lfs/objects/batch")
        async def batch(request: Request):
            self._may_write(request)
            objects = (await request.json())["objects"]
            return {"transfer": "multipart", "objects": [instructions(**o) for o in objects]}

        @self.app.put("/lfs/{oid}")
        async def whole(request: Request, oid: str):
            store(oid, await request.body())

        @self.app.put("/lfs/{oid}/{number}")
        async def part(request: Request, oid: str, number: int):
            self.parts[f"{oid}-{number}"] = await request.body()
            return Response(headers={"ETag": f"{oid}-{number}"})

        @self.app.post("/lfs/{oid}")
        async def complete(request: Request, oid: str):
            store(oid, b"".join(self.parts[p["etag"]] for p in (await request.json())["parts"]))
            self.multipart_uploads += 1

        @self.app.post("/lfs-verify")
        async def verify(request: Request):
            body = await request.json()
            if len(self.large.get(body["oid"], b"")) != body["size"]:
                raise _error(404, "EntryNotFound")

    def _add_reading(self):
        @self.app.get("/api/{kind}/{user}/{name}")
        @self.app.get("/api/{kind}/{user}/{name}/revision/{revision}")
        def info(request: Request, kind: str, user: str, name: str, revision: str = "main"):
            repo = self._repo(request, kind, user, name)
            sha, files = repo.resolve(revision)
            siblings = [{"rfilename": path} for path in files]
            return {
                "id": f"{user}/{name}",
                "sha": sha,
                "private": repo.private,
                "siblings": siblings,
            }

        @self.app.get("/api/{kind}/{user}/{name}/tree/{revision}")
        @self.app.get("/api/{kind}/{user}/{name}/tree/{revision}/{folder:path}")
        def tree(
            request: Request, kind: str, user: str, name: str, revision: str, folder: str = ""
        ):
            _, files = self._repo(request, kind, user, name).resolve(revision)
            recursive = request.query_params.get("recursive", "").lower() == "true"
            entries = [
                entry
                for entry in _entries(files)
                if PurePosixPath(folder)
                in PurePosixPath(entry["path"]).parents[: None if recursive else 1]
            ]
            if folder and not entries:
                raise _error(404, "EntryNotFound")
            return entries

        @self.app.post("/api/{kind}/{user}/{name}/paths-info/{revision}")
        async def paths_info(request: Request, kind: str, user: str, name: str, revision: str):
            wanted = (await request.form()).getlist("paths")
            _, files = self._repo(request, kind, user, name).resolve(revision)
            return [entry for entry in _entries(files) if entry["path"] in wanted]

        def download(request, kind, user, name, revision, path):
            sha, files = self._repo(request, kind, user, name).resolve(revision)
            if path not in files:
                error = _error(404, "EntryNotFound")
                error.headers["X-Repo-Commit"] = sha
                raise error
            headers = {"X-Repo-Commit": sha, "ETag": f'"{_blob_id(files[path])}"'}
            if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", "")):
                return Response(files[path][int(wanted[1]) : int(wanted[2]) + 1], 206, headers)
            return Response(files[path], headers=headers)

        route = "/{user}/{name}/resolve/{revision}/{path:path}"

        @self.app.api_route("/datasets" + route, methods=["GET", "HEAD"])
        def dataset_file(request: Request, user: str, name: str, revision: str, path: str):
            return download(request, "dataset", user, name, revision, path)

        @self.app.api_route(route, methods=["GET", "HEAD"])
        def model_file(request: Request, user: str, name: str, revision: str, path: str):
            return download(request, "model", user, name, revision, path)


@contextmanager
def running_hub():
    hub = Hub()
    port = int(hub.url.rpartition(":")[2])
    server = uvicorn.Server(uvicorn.Config(hub.app, "127.0.0.1", port, log_level="error"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.02)
    try:
        yield hub
    finally:
        server.should_exit = True
        thread.join()
