"""`multi-machine.yaml` on two hosts: network namespaces on a bridge, each with its own cache."""

import os
import shutil
import subprocess
import time

import pytest

from lungx_hf.checkpoints.records import read_training
from tests.support import films
from tests.support.runs import run, same_weights, start, stop, write_recipe

pytestmark = pytest.mark.slow
ADDRESSES = ("10.77.0.1", "10.77.0.2")


@pytest.fixture(scope="module")
def hosts():
    switch, *names = (f"lungx-{os.getpid()}-{name}" for name in ("switch", "a", "b"))
    steps = [f"netns add {switch}", f"-n {switch} link add bridge0 up type bridge"]
    for port, (name, address) in enumerate(zip(names, ADDRESSES, strict=True)):
        steps += [
            f"netns add {name}",
            f"-n {switch} link add port{port} type veth peer name eth0 netns {name}",
            f"-n {switch} link set port{port} master bridge0 up",
            f"-n {name} address add {address}/24 dev eth0",
            f"-n {name} link set eth0 up",
            f"-n {name} link set lo up",
        ]
    if not shutil.which("ip"):
        pytest.skip("needs iproute2")
    try:
        for step in steps:
            if (done := run("ip", *step.split(), check=False)).returncode:
                pytest.skip(f"network namespaces cannot be made here: {done.stderr.strip()}")
        yield names
    finally:
        for name in (switch, *names):
            run("ip", "netns", "delete", name, check=False)


@pytest.fixture
def launch(hosts, tmp_path):
    """Takes each host's own flags, and returns their launchers."""
    recipe = write_recipe(tmp_path / "recipe.yaml", "qcsa", epochs=20, patience=20, save_every=1)
    started = []

    def both(*flags):
        for rank, (host, own) in enumerate(zip(hosts, flags, strict=True)):
            command = ["ip", "netns", "exec", host, "accelerate", "launch"]
            command += [
                "--config_file",
                "accelerate_configs/multi-machine.yaml",
                "--num_processes",
                2,
            ]
            command += ["--machine_rank", rank, "--main_process_ip", ADDRESSES[0]]
            env = {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "eth0", "OMP_NUM_THREADS": 1}
            env["HF_DATASETS_CACHE"] = tmp_path / f"cache-{rank}"
            with (tmp_path / f"{rank}.log").open("w") as log:
                command += ["train_accelerate.py", "--recipe", recipe, "--no-export", *own]
                started.append(start(command, env=env, stdout=log, stderr=subprocess.STDOUT))
        return started[-2:]

    yield both
    for process in started:
        stop(process)


def test_one_host_is_killed_and_the_run_resumes_to_the_same_weights(launch, hospital, tmp_path):
    def flags(name, *more):
        return [["--data", hospital, "--output-dir", tmp_path / name, *more]] * 2

    assert [host.wait(400) for host in launch(*flags("unbroken"))] == [0, 0], (
        tmp_path / "0.log"
    ).read_text()
    assert read_training(tmp_path / "unbroken")["processes"] == 2
    assert all(list(tmp_path.glob(f"cache-{rank}/lungx/*.arrow")) for rank in (0, 1))

    first, second = launch(*flags("run"))
    while first.poll() is None and not (tmp_path / "run/state.pt").exists():
        time.sleep(0.01)
    stop(second)
    assert first.wait(120) != 0 and not (tmp_path / "run/training.json").exists()
    assert "go on with --resume" in (tmp_path / "0.log").read_text()
    assert [host.wait(400) for host in launch(*flags("run", "--resume"))] == [0, 0]
    assert "Resuming at step" in (tmp_path / "0.log").read_text()
    assert same_weights(tmp_path / "run", tmp_path / "unbroken")


def test_hosts_with_different_films_stop_and_say_so(launch, hospital, tmp_path):
    other = shutil.copytree(hospital, tmp_path / "hospital")
    films.write_film(other / "film-005.png", 999)
    both = launch(
        *(["--data", data, "--output-dir", tmp_path / "run"] for data in (hospital, other))
    )
    assert all(host.wait(400) for host in both)
    assert "processes 0 and 1 have different films" in (tmp_path / "0.log").read_text()
