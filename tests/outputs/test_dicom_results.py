import json
import shutil
import time
import urllib.request
from contextlib import suppress
from io import BytesIO

import highdicom
import numpy as np
import pydicom
import pytest
from PIL import Image

from lungx_hf import Predictor
from lungx_hf.outputs.job import Job
from tests.support import exports, films
from tests.support.runs import free_port, run, start, stop

ORTHANC = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")


def results_of(predictor, folder, files):
    (folder / "in").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / "in" / name).write_bytes(content)
    records = list(Job([folder / "in"], dicom=folder / "out").run(predictor))
    return records, [pydicom.dcmread(path) for path in sorted((folder / "out").iterdir())]


def groups_of(objects):
    [report] = [each for each in objects if each.Modality == "SR"]
    content = highdicom.sr.srread(report.filename).content
    return content.get_image_measurement_groups(), content.get_planar_roi_measurement_groups()


@pytest.fixture(scope="module")
def written(predictor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    results_of(predictor, folder, {name: make() for name, make in exports.SOURCES.items()})
    return folder


def test_both_objects_belong_to_the_source_and_say_what_the_row_says(predictor, tmp_path):
    tags = exports.study_tags(1)
    [record], objects = results_of(predictor, tmp_path, {"film": exports.film_of(1, True)})
    assert sorted(each.Modality for each in objects) == ["OT", "SR"]
    for each in objects:
        for keyword in ("PatientName", "PatientID", "AccessionNumber", "StudyInstanceUID"):
            assert str(each.get(keyword)) == tags[keyword]
        assert each.SeriesInstanceUID != tags["SeriesInstanceUID"]
        assert "for research" in each.SeriesDescription and tags["SOPInstanceUID"] in str(each)
    groups, _ = groups_of(objects)
    assert groups[0].finding_type.value == "233604007"
    assert [[m.value for m in group.get_measurements()] for group in groups] == [
        pytest.approx([finding["probability"], finding["threshold"]])
        for finding in record["findings"].values()
    ]
    report = next(each for each in objects if each.Modality == "SR")
    words = " ".join(str(element.value) for element in report.iterall() if element.VR == "UT")
    assert predictor.engine.fingerprint in words and "not for diagnosis" in words


@pytest.mark.parametrize(
    ("store", "directions"),
    [(lambda a: a, "L\\F"), (np.rot90, None), (lambda a: a.T, "F\\L"), (np.fliplr, "R\\F")],
)
def test_regions_lie_in_the_sources_own_pixels(predictor, tmp_path, store, directions):
    upright = np.pad(exports.film_pixels(True), ((90, 0), (0, 140)))
    left, top, width, height = predictor(upright).finding().regions[0].box * np.tile(upright.shape[::-1], 2)  # fmt: skip
    marked = np.zeros(upright.shape)
    marked[round(top) : round(top + height), round(left) : round(left + width)] = 1
    rows, columns = np.nonzero(store(marked))
    stored = np.ascontiguousarray(store(upright))
    file = films.dicom(stored, PatientOrientation=directions, **exports.study_tags(1))
    outline = groups_of(results_of(predictor, tmp_path, {"film": file})[1])[1][0].roi.value
    corners = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert [*outline.min(0), *outline.max(0)] == pytest.approx(corners, abs=2)


def test_a_rerun_makes_no_doubles_and_another_model_makes_new_objects(predictor, tmp_path):
    files = {"film": exports.film_of(1, False)}
    first = results_of(predictor, tmp_path, files)[1]
    shutil.rmtree(tmp_path / "out")
    results_of(predictor, tmp_path, files)
    again = results_of(predictor, tmp_path, files)[1]
    assert [each.SOPInstanceUID for each in again] == [each.SOPInstanceUID for each in first]
    both = results_of(Predictor("qcsa"), tmp_path, files)[1]
    assert len({each.SeriesInstanceUID for each in both}) == 4
    assert {record["status"] for record in Job([tmp_path / "out"]).run(predictor)} == {"skipped"}


def test_no_patient_is_made_up(predictor, tmp_path):
    files = {"a.jpeg": films.CLEAR.read_bytes(), "b": films.dicom(films.chest())}
    (picture, bare), objects = results_of(predictor, tmp_path, files)
    assert not objects and picture["status"] == "ok" and "it is not DICOM" in picture["message"]
    assert "lacks the StudyInstanceUID" in bare["message"]


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("name", "characters"),
    [("Müller^Jürgen", "ISO_IR 100"), ("Иванов", "ISO_IR 144"), ("王^小东", "GB18030")],
)
def test_names_and_untidy_headers_survive(predictor, tmp_path, name, characters):
    tags = {"PatientName": name, "SpecificCharacterSet": characters, "PatientSex": "U"}
    tags |= {"StudyDate": "2026.03.04", "PatientBirthDate": "00000000", "SOPClassUID": "1.2.3.9"}
    objects = results_of(predictor, tmp_path, {"film": exports.film_of(1, True, **tags)})[1]
    report = next(each for each in objects if each.Modality == "SR")
    assert {e.value for e in report.iterall() if e.keyword == "ReferencedSOPClassUID"} == {
        "1.2.3.9"
    }
    assert [(each.PatientName, each.StudyDate) for each in objects] == [(name, "20260304")] * 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("keyword", "value"),
    [("AccessionNumber", "A" * 24), ("PatientID", "7" * 70), ("StudyInstanceUID", "1.02.x")],
)
def test_an_id_that_breaks_the_standard_is_kept_as_the_archive_knows_it(
    predictor, tmp_path, keyword, value
):
    with pydicom.config.disable_value_validation():
        film = exports.film_of(1, True, InstanceNumber=10**11, **{keyword: value})
    objects = results_of(predictor, tmp_path, {"film": film})[1]
    assert [each.get(keyword) for each in objects] == [value] * 2


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
def test_the_validator_finds_no_error(written):
    paths = list((written / "out").iterdir())
    assert len(paths) == 6
    for path in paths:
        told = run("dciodvfy", path, check=False).stderr
        assert ("SCImage" in told or "ComprehensiveSR" in told) and "Error" not in told, told


@pytest.mark.slow
@pytest.mark.skipif(not ORTHANC, reason="needs Orthanc")
def test_orthanc_stores_them_in_the_sources_study_and_shows_the_picture(written, tmp_path):
    port = free_port()
    settings = {"HttpPort": port, "DicomServerEnabled": False, "RemoteAccessAllowed": False}
    settings |= dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(tmp_path))
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))

    def ask(route, body=None):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{route}", body, 30) as answer:
            return answer.read()

    server, deadline = start([ORTHANC, tmp_path / "orthanc.json"]), time.monotonic() + 60
    try:
        while time.monotonic() < deadline:
            with suppress(OSError):
                ask("system")
                break
            time.sleep(0.2)
        stored = {p: json.loads(ask("instances", p.read_bytes())) for p in written.glob("*/*")}
        assert [len(study["Series"]) for study in json.loads(ask("studies?expand"))] == [3] * 3
        path = next(p for p in written.glob("out/*") if pydicom.dcmread(p).Modality == "OT")
        shown = Image.open(BytesIO(ask(f"instances/{stored[path]['ID']}/preview")))
        shown.save(tmp_path / "shown.png")
        assert np.array_equal(shown, pydicom.dcmread(path).pixel_array)
    finally:
        stop(server)
