"""What users stored with format 1 opens whole. The archive is frozen: never make it again."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from transformers import pipeline

from lungx_hf import LungXPipeline, Predictor, checkpoint
from lungx_hf.checkpoints.records import read_evaluation, read_training
from lungx_hf.hub.model_repo import write_model_repo
from lungx_hf.training.recipe import load_recipe
from lungx_hf.training.run import train
from tests.support.hub_server import running_hub
from tests.support.runs import NO_PACKAGE, python

CHECKPOINTS = ["tiny-lungx", "tiny-qcsa", "tiny-baseline", "calibrated"]
FILMS = [f"site/{index:02}.png" for index in range(6)]
every = pytest.mark.parametrize("name", CHECKPOINTS)


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Unpacks the archive into the working folder, and returns what format 1's code gave."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for name in CHECKPOINTS:
        shutil.copy(checkpoint("film-check") / "model.safetensors", tmp_path / name / "film-check")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def stored(path):
    return json.loads(Path(path).read_text())


def assert_holds(now, then):
    """Every stored value is unchanged, at any depth. A later release may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def assert_predicts(folder, expected, tolerance=1e-4, **options):
    predictor = Predictor(folder, film_check=False, **options)
    results = [predictor(film) for film in FILMS]
    probabilities = [result.probability for result in results]
    assert probabilities == pytest.approx(expected["probabilities"], abs=tolerance)
    threshold = expected["operating_point"]["threshold"]
    assert results[0].threshold == pytest.approx(threshold, abs=tolerance)
    return predictor, results


@every
@pytest.mark.parametrize("engine", ["auto", "torch"])
def test_a_checkpoint_gives_the_same_answers(expected, name, engine):
    predictor, results = assert_predicts(name, expected[name], engine=engine)
    assert predictor.engine.name == (expected[name]["engine"] if engine == "auto" else engine)
    point = vars(predictor.operating_point) | {"weights": predictor.engine.fingerprint}
    assert_holds(point, expected[name]["operating_point"])
    assert np.allclose(
        results[0].embedding,
        Predictor(name, engine="torch", film_check=False)(FILMS[0]).embedding,
        atol=1e-4,
    )
    assert [result.label for result in results] == expected[name]["labels"]
    for result, peak in zip(results, expected[name]["peaks"], strict=True):
        assert result.peak == pytest.approx(peak, abs=0.02)


@every
def test_the_pipeline_gives_the_same_answers(expected, name):
    pipe = pipeline("image-classification", name, pipeline_class=LungXPipeline)
    answers = pipe(FILMS, film_check=False)
    assert [answer[0]["label"] for answer in answers] == expected[name]["labels"]
    scores = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
    assert [score["PNEUMONIA"] for score in scores] == pytest.approx(
        expected[name]["probabilities"], abs=1e-4
    )


def test_a_checkpoints_own_code_still_runs(expected):
    code = """
        from transformers import pipeline
        pipe = pipeline("image-classification", "tiny-qcsa", trust_remote_code=True)
        print(*(e["score"] for e in pipe(sys.argv[1], film_check=False) if e["label"] == "PNEUMONIA"))
    """
    done = python(code, FILMS[0], prelude=NO_PACKAGE, cwd=Path.cwd())
    assert float(done.stdout) == pytest.approx(expected["tiny-qcsa"]["probabilities"][0], abs=1e-4)


@every
def test_its_records_and_figures_are_published_whole(expected, name, tmp_path):
    write_model_repo(name, "ada/old", tmp_path / "repo")
    predictor, _ = assert_predicts(tmp_path / "repo", expected[name])
    assert predictor.engine.name == expected[name]["engine"]
    training = read_training(predictor.folder, predictor.engine.fingerprint)
    for key in ("counts", "history", "sources"):
        assert training[key] == stored(f"{name}/training.json")[key]
    if name == "tiny-lungx":
        [old] = stored(f"{name}/evaluation.json")["results"]
        [new] = read_evaluation(predictor.folder, predictor.engine.fingerprint)["results"]
        assert new["metrics"] == old["metrics"]
        assert f"{old['metrics']['auc']['value']:.3f}" in (tmp_path / "repo/README.md").read_text()


@pytest.mark.slow
def test_each_checkpoint_can_be_pushed(expected, tmp_path):
    code = """
        import sys
        from lungx_hf import Predictor
        from lungx_hf.cli.push import push
        for name in sys.argv[2:]:
            push([name, f"ada/{name}"], standalone_mode=False)
            result = Predictor(f"ada/{name}", film_check=False)(sys.argv[1])
            print(result.probability, result.threshold)
    """
    with running_hub() as hub:
        env = hub.environment(tmp_path / "home")
        lines = python(code, FILMS[0], *CHECKPOINTS, cwd=tmp_path, env=env).stdout.splitlines()
    for name, line in zip(CHECKPOINTS, lines[1::2], strict=True):
        answer = expected[name]["probabilities"][0], expected[name]["operating_point"]["threshold"]
        assert [float(word) for word in line.split()] == pytest.approx(answer, abs=1e-4)


def test_a_recipe_means_the_same(expected):
    written = load_recipe("stopped/recipe.yaml").model_dump(mode="json")
    assert_holds(written, stored("stopped/run.json")["recipe"])
    own = load_recipe("recipe.yaml").model_dump(mode="json")
    for field in ("counts", "positive_labels", "negative_labels", "positive_findings", "uncertain"):
        assert own[field] == expected["recipe"][field]
    assert_holds(own["emphasis"], expected["recipe"]["emphasis"])


def resume(name, expected):
    flags = expected["flags"]
    recipe = {
        "stopped": lambda: load_recipe("recipe.yaml", flags),
        "stopped-fine-tune": lambda: load_recipe("fine-tune", flags | {"start_from": "tiny-lungx"}),
    }[name]()
    train(recipe, ["films"], Path(name), resume=True)
    history, unbroken = read_training(Path(name))["history"], expected[name]["history"]
    for field in ("step", "learning_rate"):
        assert [epoch[field] for epoch in history] == pytest.approx([e[field] for e in unbroken])
    # Processors round differently, and a few steps enlarge that.
    assert_predicts(name, expected[name], tolerance=0.02)


@pytest.mark.parametrize("name", ["stopped", "stopped-fine-tune"])
def test_a_stopped_run_ends_as_it_would_have(expected, name):
    resume(name, expected)


def test_a_stopped_fine_tune_resumes_after_its_parent_is_replaced(expected):
    from lungx_hf.models.loading import load_classifier

    parent = load_classifier(Path("tiny-lungx"))
    for values in parent.parameters():
        values.data.normal_()
    shutil.rmtree("tiny-lungx")
    parent.save_pretrained("tiny-lungx")
    resume("stopped-fine-tune", expected)


def test_a_stopped_run_resumes_after_its_shipped_recipe_has_changed(expected, monkeypatch):
    from lungx_hf.training import recipe

    shipped = shutil.copytree(recipe.SHIPPED_RECIPES, Path("shipped"))
    (shipped / "qcsa.yaml").write_text("architecture: qcsa\noptimizer: adamw\nweight_decay: 0.5\n")
    monkeypatch.setattr(recipe, "SHIPPED_RECIPES", shipped)
    resume("stopped", expected)


def test_a_runs_films_are_still_known(expected):
    from lungx_hf.evaluation.evaluate import evaluate

    Path("copies/NORMAL").mkdir(parents=True)
    for path in Path("films").glob("*.png"):
        shutil.copy(path, f"copies/NORMAL/copy-{path.name}")
    report = evaluate(["calibrated"], ["copies"], Path("out"), film_check=False)
    assert report["results"][0]["seen"] == {"trained": 36, "tuned": 12}
