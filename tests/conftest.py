import os
import tempfile

# Before `datasets` is imported: tests must not fill the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="lungx-tests-")
os.environ["HF_DATASETS_CACHE"] = _cache.name
if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core.
    os.environ["OMP_NUM_THREADS"] = "1"

import pytest  # noqa: E402
from accelerate.state import AcceleratorState  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from tests.support import films, runs  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """Accelerate keeps one state for a whole process, and would pass it from test to test."""
    AcceleratorState._reset_state(reset_partial_state=True)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(scope="session")
def shared():
    if not films.SHARED.is_dir():
        pytest.skip("needs the real films in ../shared/data")
    return films.SHARED


@pytest.fixture(scope="session")
def predictor():
    from lungx_hf import Predictor

    return Predictor()


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    """A user's own folder: 96 films of 48 patients, with a label table and boxes."""
    return films.write_hospital(tmp_path_factory.mktemp("data") / "hospital", 96)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, hospital):
    """A briefly trained checkpoint for each architecture, made on first use."""
    root, folders = tmp_path_factory.mktemp("runs"), {}

    def get(architecture):
        if architecture not in folders:
            folders[architecture] = runs.train_tiny(architecture, hospital, root / architecture)
        return folders[architecture]

    return get


@pytest.fixture(scope="session")
def ward(tmp_path_factory):
    return films.write_ward(tmp_path_factory.mktemp("data") / "ward")


@pytest.fixture(scope="session")
def several(tmp_path_factory, ward):
    """A small checkpoint of three findings and a derived one, which outlines the lungs."""
    changes = {
        "films_per_epoch": 480,
        "other_findings_weight": 1,
        "learning_rate": 8e-3,
        "derived_findings": {"ANY": ["MASS", "EFFUSION"]},
    }
    changes["findings"] = ["pneumonia", "effusion", "mass", "any"]
    return runs.train_tiny("qcsa", ward, tmp_path_factory.mktemp("runs") / "several", **changes)
