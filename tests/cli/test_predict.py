import csv
import json
import shutil
import signal
import subprocess
from unittest.mock import ANY

import pytest
from PIL import Image

from lungx_hf.outputs.batch import Input, Wanted, score_inputs
from lungx_hf.outputs.overlay_files import Overlays
from tests.support import films
from tests.support.films import CLEAR, PNEUMONIA, borderline, public_dicom, write_forms
from tests.support.runs import disk_with_room_for, python, run, start


def predict(*arguments, **options):
    done = run("lungx", "predict", "--json", *arguments, check=False, **options)
    assert "Traceback" not in done.stderr
    return done, [json.loads(line) for line in done.stdout.splitlines()]


def place(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())


def test_one_film_needs_no_torch(predictor):
    code = """
        import sys
        from lungx_hf.cli import app
        app(["predict", "--json", sys.argv[1]], standalone_mode=False)
        assert not {"torch", "transformers", "pandas"} & set(sys.modules)
    """
    expected = predictor(PNEUMONIA)
    assert json.loads(python(code, PNEUMONIA).stdout) == {
        "file": str(PNEUMONIA),
        "status": "ok",
        "probability": pytest.approx(expected.probability, abs=1e-5),
        "label": "PNEUMONIA",
        "threshold": expected.threshold,
        "peak": pytest.approx(expected.peak, abs=1e-4),
        "correction": None,
        "message": None,
        "model": "lungx-mini",
        "findings": ANY,
    }


def test_forms_score_alike(predictor, tmp_path):
    _, rows = predict(*write_forms(tmp_path, borderline()))
    expected = predictor(borderline()).probability
    assert [row["probability"] for row in rows] == pytest.approx([expected] * 7, abs=1e-3)


def test_a_pacs_export_is_no_failure(tmp_path):
    export = {
        ".DS_Store": (b"\0\0\0\1Bud1", "skipped"),
        "._film.png": (b"\0\5\x16\7", "skipped"),
        "DICOM/IM1": (films.dicom(films.chest()), "ok"),
        "DICOM/IM2": (films.dicom(films.chest(), ViewPosition="LL"), "refused"),
        "DICOM/MR1": (public_dicom("emri_small.dcm"), "refused"),
        "DICOM/report.dcm": (public_dicom("reportsi.dcm"), "skipped"),
        "DICOMDIR": (public_dicom("DICOMDIR"), "skipped"),
        "viewer.exe": (b"MZ" + bytes(500), "skipped"),
    }
    place(tmp_path, {name: content for name, (content, _) in export.items()})
    done, rows = predict(".", cwd=tmp_path)
    assert {row["file"]: row["status"] for row in rows} == {n: s for n, (_, s) in export.items()}
    assert all((row["probability"] is None) == bool(row["message"]) for row in rows)
    assert done.returncode == 0 and "not for diagnosis" in done.stderr


def test_bad_files_are_named_and_the_rest_are_scored(tmp_path):
    place(tmp_path, {"a.jpg": CLEAR.read_bytes()[:4000], "b.png": b"", "c.jpg": CLEAR})
    done, rows = predict(tmp_path, tmp_path / "gone.png", public_dicom("reportsi.dcm"))
    assert [row["status"] for row in rows] == ["error", "error", "ok", "error", "error"]
    assert "a.jpg: the file is damaged" in rows[0]["message"] and done.returncode == 1


def test_scoring_nothing_fails_and_the_check_can_be_skipped(tmp_path):
    place(tmp_path, {"photo.png": films.encode(films.photo())})
    assert predict(tmp_path)[0].returncode == 1
    assert predict(tmp_path, "--no-film-check")[0].returncode == 0


def test_outputs_are_never_walked_and_never_collide(tmp_path):
    place(tmp_path, {"a/x.jpg": CLEAR, "b/x.jpg": PNEUMONIA, "=1+1.png": CLEAR, "<b>x.png": CLEAR})
    predict("a", "b", "--overlays", "out", "--csv", "rows.csv", cwd=tmp_path)
    sizes = {Image.open(path).size for path in (tmp_path / "out").iterdir()}
    assert len(sizes) == 2
    _, rows = predict(".", "--overlays", "out", "--csv", "rows.csv", cwd=tmp_path)
    assert len(rows) == 4
    with (tmp_path / "rows.csv").open() as file:
        names = [row["file"] for row in csv.DictReader(file)]
    assert names == ["<b>x.png", "'=1+1.png", "a/x.jpg", "b/x.jpg"]


def test_the_csv_never_replaces_another_file(tmp_path):
    place(tmp_path, {"labels.csv": b"file_name,label\n"})
    done, _ = predict(CLEAR, "--csv", tmp_path / "labels.csv")
    assert "not an earlier result" in done.stderr
    assert (tmp_path / "labels.csv").read_bytes() == b"file_name,label\n"


def test_earlier_results_stay_until_there_are_new_ones(tmp_path):
    path = tmp_path / "results.csv"
    predict(CLEAR, "--csv", path)
    earlier = path.read_bytes()
    path.chmod(0o600)
    done, _ = predict(tmp_path / "typo", "--csv", path)
    assert path.read_bytes() == earlier and "keeps its earlier results" in done.stderr
    predict(PNEUMONIA, "--csv", path)
    assert PNEUMONIA.name in path.read_text() and CLEAR.name not in path.read_text()
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o600


def test_a_second_writer_is_refused_and_a_kill_spares_earlier_results(tmp_path):
    path = tmp_path / "results.csv"
    predict(CLEAR, "--csv", path)
    earlier = path.read_bytes()
    command = ["lungx", "predict", *[PNEUMONIA] * 300, "--json", "--csv", path]
    with start(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        second, _ = predict(CLEAR, "--csv", path)
        process.kill()
    assert "another process is writing" in second.stderr and second.returncode == 1
    assert path.read_bytes() == earlier
    assert PNEUMONIA.name in (tmp_path / "results.csv.partial").read_text()


def test_an_overlay_has_its_name_only_once_it_is_whole(predictor, tmp_path, monkeypatch):
    real, during = Image.Image.save, []

    def saving(*args, **options):
        real(*args, **options)
        during.extend(tmp_path.glob("*.png"))

    monkeypatch.setattr(Image.Image, "save", saving)
    inputs = [Input(str(CLEAR), "clear")]
    with disk_with_room_for(9000), pytest.raises(OSError, match="too large"):
        list(score_inputs(predictor, inputs, Wanted(overlays=Overlays(tmp_path))))
    assert not any(tmp_path.iterdir())
    list(score_inputs(predictor, inputs, Wanted(overlays=Overlays(tmp_path))))
    assert not during and [path.name for path in tmp_path.iterdir()] == [
        f"{CLEAR.name}.overlay.png"
    ]


def test_links_that_point_at_each_other_stop_nothing(tmp_path):
    place(tmp_path, {"c.jpg": CLEAR})
    (tmp_path / "a").symlink_to("b")
    (tmp_path / "b").symlink_to("a")
    assert [row["status"] for row in predict(tmp_path)[1]] == ["error", "error", "ok"]


def test_an_interrupted_run_keeps_its_rows(tmp_path):
    for index in range(300):
        shutil.copy(PNEUMONIA, tmp_path / f"{index}.jpg")
    command = ["lungx", "predict", tmp_path, "--json", "--csv", tmp_path / "rows.csv"]
    with start(command, stdout=subprocess.PIPE) as process:
        finished = [json.loads(process.stdout.readline())["file"] for _ in range(5)]
        process.send_signal(signal.SIGKILL)
    with (tmp_path / "rows.csv").open() as file:
        kept = [row["file"] for row in csv.DictReader(file)]
    assert kept[:5] == finished and len(kept) < 300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "nope"], "expected a shipped name"),
        (["--explanation", "magic"], "expected one of evidence"),
        (["--device", "toaster"], "toaster"),
    ],
)
def test_wrong_options_get_a_message(arguments, message):
    done, rows = predict(CLEAR, *arguments)
    assert message in done.stderr and done.returncode == 1 and not rows
