"""From a hospital's export to results that join its records."""

import csv
import json
import pickle
import shutil
import subprocess

import numpy as np
import onnxruntime
import pandas as pd
import pydicom
import pytest

from lungx_hf import LungXError, Predictor, checkpoint, read_film
from lungx_hf.films.preprocessing import Preprocessing
from lungx_hf.outputs.job import Job
from lungx_hf.storage import read_json
from tests.support import exports, films
from tests.support.runs import python, run, start, stop, train_tiny


def rows_of(path):
    return list(csv.DictReader(path.open(encoding="utf-8")))


@pytest.fixture
def export(tmp_path):
    disc = exports.write_export(tmp_path / "disc")
    return exports.pack(tmp_path / "export.zip", exports.contents(disc))


def test_the_whole_job_by_commands_alone(export, tmp_path):
    labels = [["Accession No.", "Pneumonia"], [7151, "equivocal"], [7152, "no"], [7153, "yes"]]
    exports.write_workbook(tmp_path / "labels.xlsx", [*labels, [7199, "no"]])
    outputs = ["--csv", "films.csv", "--identifiers", "--studies", "studies.csv", "--dicom", "pacs"]
    run("lungx", "predict", "export.zip", *outputs, cwd=tmp_path)
    scored = [row for row in rows_of(tmp_path / "films.csv") if row["status"] == "ok"]
    assert [row["accession"] for row in scored] == ["007151", "007151", "007152", "007153"]
    assert scored[0]["file"].startswith("export.zip/PT000000/")

    both, clear, sick, side = rows_of(tmp_path / "studies.csv")
    highest = max(scored[:2], key=lambda row: float(row["probability"]))
    assert both["PNEUMONIA_file"] == highest["file"] != scored[0]["file"]
    assert both["PNEUMONIA_probability"] == highest["probability"] and both["films_scored"] == "2"
    assert (clear["PNEUMONIA_present"], sick["PNEUMONIA_present"]) == ("False", "True")
    assert not side["PNEUMONIA_probability"] and "side view" in side["message"]
    results = [pydicom.dcmread(path) for path in (tmp_path / "pacs").iterdir()]
    assert len(results) == 8 and {each.StudyID for each in results} == {"1", "2", "3"}

    options = ["--data", "labels.xlsx", "--films", "export.zip", "--out", "report"]
    told = run("lungx", "evaluate", *options, cwd=tmp_path).stdout
    assert "3 of 4 rows matched 5 of 6 films" in told and "unknown for 2 films" in told
    result = read_json(tmp_path / "report/report.json")["results"][0]
    assert result["confusion"] == [[1, 0], [0, 1]] and result["counts"]["refused"] == 1
    assert [row["accession"] for row in rows_of(tmp_path / "report/unmatched.csv")] == ["7199", ""]
    for name in ("report.json", "report.html", "predictions.csv"):
        assert "007151" not in (tmp_path / "report" / name).read_text()


def test_no_output_holds_an_id_unless_it_was_asked_for(export, tmp_path):
    outputs = ["--csv", "out/films.csv", "--overlays", "out", "--embeddings", "out/e.parquet"]
    done = [run("lungx", "predict", export, *more, cwd=tmp_path) for more in (outputs, ["--json"])]
    written = exports.contents(tmp_path / "out")
    everything = "".join([*written, *(each.stdout + each.stderr for each in done)]).encode()
    everything += b"".join(written.values()) + pd.read_parquet(tmp_path / "out/e.parquet").file.sum().encode()  # fmt: skip
    assert len(written) == 6 and not any("/" in name for name in written)
    for planted in ("Yamada", exports.MRN, '"007151', ",007151", exports.UID_ROOT, ",20260304"):
        assert planted.encode() not in everything


def test_a_killed_run_resumes_to_the_rows_of_an_unbroken_one(tmp_path):
    entries = {f"IM{n}": exports.film_of(n, n % 2) for n in range(1, 13)} | {"-odd\n": b"x"}
    exports.pack(tmp_path / "export.zip", entries)

    def command(out):
        outputs = {"--csv": "a.csv", "--studies": "s.csv", "--embeddings": "e", "--dicom": "d"}
        pairs = [(flag, f"{out}/{name}") for flag, name in (outputs | {"--overlays": "o"}).items()]
        return ["lungx", "predict", "export.zip", "--json", *np.ravel(pairs)]

    whole = run(*command("whole"), cwd=tmp_path).stdout
    with start(command("cut"), cwd=tmp_path, stdout=subprocess.PIPE) as process:
        for _ in range(5):
            process.stdout.readline()
        stop(process)
    table = tmp_path / "cut/a.csv"
    assert 5 <= len(rows_of(table)) < 13
    table.write_bytes(before := table.read_bytes()[:-40])
    other = run(*command("cut"), "--resume", "--no-film-check", cwd=tmp_path, check=False)
    assert "another model" in other.stderr and table.read_bytes() == before
    first = (tmp_path / "cut/o/export.zip_IM1.overlay.png").stat()

    assert run(*command("cut"), "--resume", cwd=tmp_path).stdout == whole
    expected, found = (exports.contents(tmp_path / name) for name in ("whole", "cut"))
    assert list(expected) == list(found)
    assert all(expected[name] == found[name] for name in ("a.csv", "s.csv", "e"))
    assert first.st_ctime_ns == (tmp_path / "cut/o/export.zip_IM1.overlay.png").stat().st_ctime_ns


def test_resuming_adds_an_output_and_refuses_another_model(export, predictor, tmp_path):
    table = tmp_path / "a.csv"
    first = list(Job([export], table).run(predictor))
    before = table.read_bytes()
    again = list(Job([export], table, dicom=tmp_path / "d", resume=True).run(predictor))
    assert len(again) == len(first) and all(record in first for record in again)
    assert table.read_bytes() == before and len(list((tmp_path / "d").iterdir())) == 8
    with pytest.raises(LungXError, match="another model"):
        list(Job([export], table, resume=True).run(Predictor("qcsa")))
    with pytest.raises(LungXError, match="not an earlier result"):
        Job([export], studies=table)


def test_a_run_trains_on_an_archive_with_a_workbook_and_caches_no_id(tmp_path):
    from lungx_hf.data.cache import cache_folder

    entries = {}
    for n in range(24):
        films.write_film(tmp_path / "film.png", n, n % 2)
        pixels = np.asarray(films.Image.open(tmp_path / "film.png"))
        entries[f"IM{n}"] = films.dicom(pixels, **exports.study_tags(n))
    archive = exports.pack(tmp_path / "export.tar.gz", entries)
    rows = [["Accession", "Pneumonia"], *([7150 + n, n % 2] for n in reversed(range(25)))]
    book = exports.write_workbook(tmp_path / "labels.xlsx", rows)
    folder = train_tiny("qcsa", book, tmp_path / "run", films=str(archive), max_steps=1)
    assert len(rows_of(folder / "splits.csv")) == 24 and len(rows_of(folder / "unmatched.csv")) == 1
    assert str(tmp_path) not in (folder / "training.json").read_text()
    assert not any(exports.MRN.encode() in p.read_bytes() for p in cache_folder().iterdir())


def test_a_predictor_pickles_as_its_model_and_notices_another(tmp_path):
    folder = shutil.copytree(checkpoint("qcsa"), tmp_path / "mine")
    predictor = Predictor(folder, film_check=False)
    pickled = pickle.dumps(predictor)
    assert len(pickled) < 1000
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1]))(sys.argv[2]).probability)"
    assert float(python(code, pickled.hex(), films.CLEAR).stdout) == predictor(films.CLEAR).probability  # fmt: skip
    shutil.rmtree(folder)
    shutil.copytree(checkpoint("lungx-mini"), folder)
    with pytest.raises(LungXError, match="another model here"):
        pickle.loads(pickled)


@pytest.mark.slow
def test_one_onnx_file_stands_alone(tmp_path):
    run("lungx", "export", "qcsa", "--out", tmp_path / "qcsa.onnx")
    [file] = tmp_path.iterdir()
    session = onnxruntime.InferenceSession(file.read_bytes())
    about = session.get_modelmeta().custom_metadata_map
    pixels = Preprocessing(**json.loads(about["preprocessing"]))(read_film(films.CLEAR))
    [[logit]] = session.run(["logits"], {"pixel_values": pixels[None]})[0]
    result = Predictor("qcsa")(films.CLEAR)
    assert logit == pytest.approx(result.logit, abs=1e-3)
    assert json.loads(about["thresholds"]) == {"PNEUMONIA": result.threshold}
