"""The real Hub client, in real processes, against a Hub on loopback."""

import json
import urllib.request
from importlib.metadata import version

import datasets
import pytest
from gradio_client import Client, handle_file
from huggingface_hub import SpaceCard

from lungx_hf import LungXError, Predictor
from lungx_hf.hub.model_repo import write_model_repo
from lungx_hf.hub.space import write_space
from lungx_hf.hub.uploading import rehearse
from tests.support import films
from tests.support.hub_server import READ_TOKEN, Repo, running_hub
from tests.support.runs import (
    ARCHITECTURES,
    NO_PACKAGE,
    free_port,
    python,
    run,
    serving,
    write_recipe,
)

IDS = [f"ada/{architecture}" for architecture in ARCHITECTURES]


@pytest.fixture(scope="module")
def hub():
    with running_hub() as hub:
        yield hub


@pytest.fixture(scope="module")
def pushed(hub, trained, hospital, tmp_path_factory):
    """Each architecture, pushed in another of the three ways. Returns their local folders."""
    root = tmp_path_factory.mktemp("pushed")
    env = hub.environment(root / "home")
    run("lungx", "push", trained("lungx"), "ada/lungx", env=env)
    recipe = write_recipe(root / "recipe.yaml", "qcsa")
    training = ["--recipe", recipe, "--data", hospital, "--output-dir", root / "qcsa"]
    run("python", "train_accelerate.py", *training, "--push-to-hub", "ada/qcsa", env=env)
    code = """
        import sys, lungx_hf
        lungx_hf.BaselineForImageClassification.from_pretrained(sys.argv[1]).push_to_hub("baseline")
    """
    python(code, trained("baseline"), env=env)
    return dict(zip(IDS, [trained("lungx"), root / "qcsa", trained("baseline")], strict=True))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, film = tmp_path_factory.mktemp("samples"), films.borderline()
    paths = films.write_forms(folder, film, ["JPEG", "16-bit PNG", "DICOM, JPEG 2000"])
    (folder / "negative.png").write_bytes(films.encode(255 - film))
    (folder / "photo.png").write_bytes(films.encode(films.photo()))
    return [str(path) for path in (*paths, folder / "negative.png", folder / "photo.png")]


@pytest.mark.parametrize("repo_id", IDS)
def test_one_private_commit_holds_the_checkpoint_and_nothing_local(hub, pushed, repo_id, hospital):
    repo = hub.repos["model", repo_id]
    assert repo.private and len(repo.commits) == 2 and hub.multipart_uploads
    files = repo.commits[-1]
    exported = {"onnx/model.onnx", "onnx/manifest.json"}  # The command ends with an export.
    assert (exported <= set(files)) == (repo_id == "ada/qcsa")
    assert {name for name in files if not name.endswith(".py")} - exported == {
        "README.md", "config.json", "model.safetensors", "preprocessor_config.json", "training.json",
        "film-check/config.json", "film-check/model.safetensors", f"plots/{repo_id[4:]}-training.png",
    }  # fmt: skip
    for secret in (str(hospital.parent.parent), str(films.ROOT), "film-000"):
        assert not any(secret.encode() in content for content in files.values())


def test_without_the_package_the_pipeline_gives_the_predictors_numbers(
    hub, pushed, samples, tmp_path
):
    code = """
        import json, sys
        from transformers import AutoImageProcessor, AutoModelForImageClassification, pipeline
        *films, photo = sys.argv[2:]
        scores = {}
        for repo_id in sys.argv[1].split():
            pipe = pipeline("image-classification", repo_id, trust_remote_code=True)
            pipe.model.save_pretrained(repo_id[4:])
            again = pipeline("image-classification", repo_id[4:], trust_remote_code=True)
            first, second = again(films[3])[0], pipe(films[3])[0]
            assert abs(first.pop("score") - second.pop("score")) < 1e-4 and first == second
            answers = [{entry["label"]: entry["score"] for entry in answer} for answer in pipe(films)]
            scores[repo_id] = [answer["PNEUMONIA"] for answer in answers]
            model = AutoModelForImageClassification.from_pretrained(repo_id, trust_remote_code=True)
            processor = AutoImageProcessor.from_pretrained(repo_id, trust_remote_code=True)
            scores[repo_id].append(model(**processor(films[0], return_tensors="pt")).logits.sigmoid().item())
            try:
                pipe(photo)
            except ValueError as error:
                scores[repo_id].append(str(error))
        print(json.dumps(scores))
    """
    env = hub.environment(tmp_path / "home")
    done = python(code, " ".join(IDS), *samples, prelude=NO_PACKAGE, cwd=tmp_path, env=env)
    for repo_id, folder in pushed.items():
        *scores, refusal = json.loads(done.stdout)[repo_id]
        expected = [result.probability for result in Predictor(folder).score_many(samples[:4])]
        assert scores == pytest.approx([*expected, expected[0]], abs=1e-3)
        assert "photo.png: it does not look like a frontal chest film" in refusal


def test_without_pydicom_a_png_is_scored_and_dicom_gets_the_pip_command(
    hub, pushed, samples, tmp_path
):
    code = """
        sys.modules.update(dict.fromkeys(["pydicom", "imagecodecs", "tifffile"]))
        from transformers import pipeline
        for repo_id in sys.argv[3:]:
            pipe = pipeline("image-classification", repo_id, trust_remote_code=True)
            assert len(pipe(sys.argv[1])) == 2
            try:
                pipe(sys.argv[2])
            except ValueError as error:
                print(error)
    """
    env = hub.environment(tmp_path / "home")
    done = python(code, *samples[1:3], *IDS, prelude=NO_PACKAGE, cwd=tmp_path, env=env)
    assert done.stdout.count("pip install pydicom imagecodecs") == 3


@pytest.mark.slow
def test_hub_ids_with_revisions_and_offline_run_no_repositorys_code(
    hub, pushed, hospital, tmp_path
):
    first, second = (hub.repos["model", name].commits[-1] for name in ("ada/lungx", "ada/qcsa"))
    trap = {name: b"raise SystemExit('ran')" for name in first | second if name.endswith(".py")}
    repo = hub.repos["model", "ada/moving"] = Repo(False, [first | trap, second | trap])
    code = """
        import sys, json
        from pathlib import Path
        from transformers import pipeline
        from lungx_hf import LungXPipeline, Predictor
        from lungx_hf.training.recipe import load_recipe
        from lungx_hf.training.run import train
        film, old, data = sys.argv[1:]
        models = [Predictor("ada/moving"), Predictor("ada/moving", revision=old), Predictor(f"ada/moving@{old}")]
        pipe = pipeline("image-classification", "ada/moving", pipeline_class=LungXPipeline)
        assert pipe(film)[0]["label"] == models[0](film).label
        train(load_recipe("fine-tune", {"start_from": "ada/moving", "max_steps": 1}), [data], Path("run"))
        print(json.dumps([model(film).probability for model in models]))
    """
    env = hub.environment(tmp_path / "home")
    done = python(code, films.CLEAR, repo.sha(0), hospital, cwd=tmp_path, env=env)
    new, old = (
        Predictor(pushed[name])(films.CLEAR).probability for name in ("ada/qcsa", "ada/lungx")
    )
    assert json.loads(done.stdout.splitlines()[-1]) == pytest.approx([new, old, old], abs=1e-4)

    del hub.repos["model", "ada/moving"]
    command = ["lungx", "predict", films.CLEAR, "--json", "--model"]
    offline = run(*command, "ada/moving", env=env | {"HF_HUB_OFFLINE": 1})
    assert json.loads(offline.stdout)["probability"] == pytest.approx(new, abs=1e-4)
    missing = run(*command, "ada/missing", env=env, check=False)
    assert (
        "could not be fetched from the Hub" in missing.stderr and "Traceback" not in missing.stderr
    )


def test_a_dry_run_writes_exactly_what_goes_up(hub, pushed, tmp_path):
    rehearse(
        lambda to: write_model_repo(pushed["ada/lungx"], "ada/lungx", to), "ada/lungx", tmp_path
    )
    written = {
        p.relative_to(tmp_path).as_posix(): p.read_bytes()
        for p in tmp_path.rglob("*")
        if p.is_file()
    }
    assert written == hub.repos["model", "ada/lungx"].commits[-1]
    with pytest.raises(LungXError, match="not an empty folder"):
        rehearse(print, "ada/lungx", tmp_path)


@pytest.mark.slow
def test_failures_get_a_message_and_a_second_push_leaves_nothing_stale(hub, trained, tmp_path):
    hub.repos["model", "ada/old"] = Repo(False, [{"onnx/model.onnx": b"old", "notes.txt": b"mine"}])
    code = """
        import os, sys
        from huggingface_hub import constants
        from lungx_hf import LungXError
        from lungx_hf.cli.push import push
        folder, nowhere, *tokens = sys.argv[1:]
        for token in tokens:
            os.environ["HF_TOKEN"] = token
            try:
                push([folder, "ada/old"], standalone_mode=False)
            except LungXError as error:
                print(error)
        push([folder, "ada/open", "--public"], standalone_mode=False)
        constants.ENDPOINT = nowhere
        try:
            push([folder, "ada/old"], standalone_mode=False)
        except LungXError as error:
            print(error)
    """
    folder, env = trained("qcsa"), hub.environment(tmp_path)
    before = sorted(folder.rglob("*"))
    tokens = ["", "hf_wrong", READ_TOKEN, env["HF_TOKEN"]]
    lines = python(
        code, folder, f"http://127.0.0.1:{free_port()}", *tokens, env=env
    ).stdout.splitlines()
    causes = [
        "no Hugging Face token",
        "did not accept",
        "may not write",
        "Published",
        "Published",
        "connection failed",
    ]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines
    files = hub.repos["model", "ada/old"].commits[-1]
    assert "notes.txt" in files and "onnx/model.onnx" not in files
    assert not hub.repos["model", "ada/open"].private and sorted(folder.rglob("*")) == before


@pytest.mark.slow
def test_a_second_push_removes_only_what_new_weights_outdate_and_makes_its_branch(hub, tmp_path):
    code = """
        import sys
        from lungx_hf import Predictor, QCSAForImageClassification as QCSA
        from lungx_hf.cli.push import push
        push(["qcsa", "ada/again"], standalone_mode=False)
        QCSA.from_pretrained("ada/again").save_pretrained("bare")
        model = QCSA.from_pretrained("bare")
        model.push_to_hub("ada/again")
        assert Predictor("ada/again").engine.name == "onnx"
        model.calibration += 1
        model.push_to_hub("ada/again", revision="trial")
    """
    python(code, cwd=tmp_path, env=hub.environment(tmp_path / "home"))
    repo = hub.repos["model", "ada/again"]
    _, first, second = repo.commits
    assert first.keys() == second.keys() and first["README.md"] == second["README.md"]
    outdated = first.keys() - repo.branches["trial"].commits[-1].keys()
    assert {"onnx/model.onnx", "evaluation.json"} <= outdated


def test_hub_datasets_load_and_scripts_are_not_run(hub, tmp_path):
    pictures = [{"bytes": films.encode(films.synthetic(n, n)[0]), "path": None} for n in (0, 1)]
    features = {
        "image": datasets.Image(),
        "labels": datasets.ClassLabel(names=["PNEUMONIA", "NORMAL"]),
    }
    table = datasets.Dataset.from_dict(
        {"image": pictures, "labels": [1, 0]}, datasets.Features(features)
    )
    table.to_parquet(tmp_path / "train.parquet")
    parquet = {"data/train-00000-of-00001.parquet": (tmp_path / "train.parquet").read_bytes()}
    hub.repos["dataset", "ada/films"] = Repo(False, [parquet])
    hub.repos["dataset", "ada/script"] = Repo(False, [{"script.py": b"raise SystemExit('ran')"}])
    code = """
        from lungx_hf import LungXError
        from lungx_hf.data.collections import load_collection
        print([len(each) for each in load_collection("ada/films").films["present"]])
        try:
            load_collection("ada/script")
        except LungXError as error:
            print(error)
    """
    env = hub.environment(tmp_path / "home") | {"HF_UPDATE_DOWNLOAD_COUNTS": 0}
    labels, message = python(code, env=env).stdout.splitlines()
    assert labels == "[0, 1]" and "only a loading script" in message and "Parquet" in message


@pytest.mark.slow
def test_a_space_is_private_and_serves_by_itself(hub, trained, tmp_path):
    run(
        "lungx",
        "space",
        "ada/demo",
        "--model",
        trained("qcsa"),
        env=hub.environment(tmp_path / "home"),
    )
    repo, folder = hub.repos["space", "ada/demo"], tmp_path / "space"
    write_space([str(trained("qcsa"))], folder)
    assert repo.private
    assert repo.commits[-1].keys() == {
        p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()
    }
    assert SpaceCard.load(folder / "README.md").data.sdk == "gradio"
    pins = (folder / "requirements.txt").read_text().split()
    assert f"timm=={version('timm')}" in pins and not any("pydantic==" in pin for pin in pins)
    assert len(pins) == len((films.ROOT / "requirements.txt").read_text().split())

    # A mark that only the folder's own copy of the package has.
    (folder / "lungx_hf/demo/page.css").write_text(".from-the-space { color: red; }")
    env = {"GRADIO_SERVER_NAME": "localhost"}
    with serving("python", "app.py", cwd=folder, env=env) as (url, _):
        config = urllib.request.urlopen(f"{url}/config").read().decode()
        probability = Client(url, verbose=False).predict(
            handle_file(films.PNEUMONIA), api_name="/predict"
        )
    assert "must be de-identified" in config and "from-the-space" in config
    assert "class Worklist" in config
    assert probability == pytest.approx(
        Predictor(trained("qcsa"))(films.PNEUMONIA).probability, abs=1e-5
    )
