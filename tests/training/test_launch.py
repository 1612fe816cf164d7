"""Real processes under `accelerate launch`."""

import json
import os
import subprocess
import textwrap
import time

import psutil
import pytest
from accelerate.commands.config.config_args import load_config_from_file

from lungx_hf import Predictor
from lungx_hf.checkpoints.records import read_training
from lungx_hf.cores import usable_cores
from tests.support import films
from tests.support.runs import TINY, free_port, run, same_weights, start, stop, write_recipe

WATCHED = "tests/training/watched.py"


def launch_two(*arguments):
    launcher = [
        "--config_file",
        "accelerate_configs/cpu-processes.yaml",
        "--main_process_port",
        free_port(),
    ]
    env = {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"}
    return run("accelerate", "launch", *launcher, *arguments, env=env)


@pytest.fixture(scope="module")
def thirteen(tmp_path_factory):
    root = tmp_path_factory.mktemp("thirteen")
    for index in range(37):
        split, label = "val" if index < 13 else "train", "PNEUMONIA" if index % 2 else "NORMAL"
        films.write_film(root / split / label / f"{index}.png", index, index % 2)
    return root


@pytest.mark.slow
def test_two_processes_take_the_same_steps_as_one(thirteen, tmp_path):
    changes = {"batch_size": 8, "gradient_accumulation": 2, "epochs": 2, "mixed_precision": "no"}
    recipe = write_recipe(tmp_path / "recipe.yaml", "qcsa", **changes)
    run("accelerate", "launch", WATCHED, thirteen, recipe, tmp_path / "one")
    launch_two(WATCHED, thirteen, recipe, tmp_path / "two")
    one, two = read_training(tmp_path / "one"), read_training(tmp_path / "two")
    alone, first, second = (
        json.loads((tmp_path / f"{n}.json").read_text()) for n in ("one-0", "two-0", "two-1")
    )
    assert (one["processes"], two["processes"]) == (1, 2)
    assert alone["threads"] == len(psutil.Process().cpu_affinity())
    assert first["rows"] != second["rows"]
    assert [a + b for a, b in zip(first["rows"], second["rows"], strict=True)] == alone["rows"]
    for field in ("step", "learning_rate", "validation_films"):
        assert [epoch[field] for epoch in one["history"]] == [
            epoch[field] for epoch in two["history"]
        ]
    assert (
        two["history"][-1]["learning_rate"] < 1e-7 and two["history"][0]["validation_films"] == 13
    )

    # What two processes measured on the 13 films is what one measures with the same weights.
    predictor = Predictor(tmp_path / "two")
    called = {
        label: [
            result.label == "PNEUMONIA"
            for result in predictor.score_many((thirteen / "val" / label).iterdir())
        ]
        for label in ("PNEUMONIA", "NORMAL")
    }
    assert predictor.operating_point.sensitivity == pytest.approx(sum(called["PNEUMONIA"]) / 6)
    assert predictor.operating_point.specificity == pytest.approx(1 - sum(called["NORMAL"]) / 7)


@pytest.mark.parametrize(
    "changes",
    [
        {"freeze_to_stride": 4},
        {
            "model": TINY["lungx"] | {"cbam": False, "fusion": False, "depth": 0},
            "evidence_weight": 0,
        },
    ],
    ids=["frozen", "switched off"],
)
@pytest.mark.slow
def test_variants_train_on_two_processes(thirteen, tmp_path, changes):
    recipe = write_recipe(tmp_path / "recipe.yaml", "lungx", batch_size=4, max_steps=3, **changes)
    launch_two(
        "train_accelerate.py",
        "--recipe",
        recipe,
        "--data",
        thirteen,
        "--output-dir",
        tmp_path / "run",
    )
    assert read_training(tmp_path / "run")["processes"] == 2


@pytest.mark.slow
def test_a_killed_process_resumes(hospital, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.yaml", "qcsa", epochs=12, patience=12, save_every=1)
    command = [
        "lungx",
        "train",
        "--recipe",
        recipe,
        "--data",
        hospital,
        "--output-dir",
        tmp_path / "run",
    ]
    process = start(command, stdout=subprocess.DEVNULL)
    while process.poll() is None and not (tmp_path / "run/state.pt").exists():
        time.sleep(0.01)
    stop(process)
    assert "Resuming at step" in run(*command, "--resume").stdout
    assert len(read_training(tmp_path / "run")["history"]) == 12
    assert Predictor(tmp_path / "run").engine.name == "onnx"


def test_a_wrong_flag_is_refused_without_a_traceback(hospital, tmp_path):
    arguments = ["--data", hospital, "--output-dir", tmp_path / "run", "--epoch", 3]
    done = run("python", "train_accelerate.py", *arguments, check=False)
    assert done.stderr.strip().endswith("did you mean 'epochs'?") and "Traceback" not in done.stderr
    assert done.returncode == 1 and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_workers_that_are_spawned_train_as_none_do(trained, hospital, tmp_path):
    (tmp_path / "spawning.py").write_text(
        textwrap.dedent("""
        if __name__ == "__main__":
            import multiprocessing
            from lungx_hf.cli.train import main
            from lungx_hf.training import loop
            multiprocessing.set_start_method("spawn")
            loop.loader_workers = lambda device: 1
            main()
        """)
    )
    recipe = write_recipe(tmp_path / "recipe.yaml", "qcsa")
    arguments = ["--recipe", recipe, "--data", hospital, "--output-dir", tmp_path / "run"]
    run("python", tmp_path / "spawning.py", *arguments)
    assert same_weights(tmp_path / "run", trained("qcsa"))


@pytest.mark.parametrize(
    ("name", "kind", "processes", "machines"),
    [
        ("one-device", "NO", 1, 1),
        ("cpu-processes", "MULTI_GPU", 2, 1),
        ("multi-gpu", "MULTI_GPU", 2, 1),
        ("multi-machine", "MULTI_GPU", 8, 2),
    ],
)
def test_accelerate_reads_each_config_as_the_docs_say(name, kind, processes, machines):
    config = load_config_from_file(str(films.ROOT / f"accelerate_configs/{name}.yaml"))
    found = config.distributed_type, config.num_processes, config.num_machines
    assert found == (kind, processes, machines)


def test_the_users_limit_on_threads_is_obeyed_and_a_launchers_is_not(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("ACCELERATE_MIXED_PRECISION", raising=False)
    for launched, wanted, threads in [
        (0, "", 8),
        (0, "1", 1),
        (0, "3", 3),
        (1, "1", 8),
        (1, "3", 3),
    ]:
        monkeypatch.setenv("OMP_NUM_THREADS", wanted)
        if launched:
            monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "no")
        assert usable_cores() == threads
