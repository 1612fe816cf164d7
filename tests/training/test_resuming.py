"""A stopped run resumes from its own folder, whatever has changed around it."""

import shutil

import pytest
import yaml

from lungx_hf import LungXError, Predictor, checkpoint
from lungx_hf.checkpoints.records import read_training
from lungx_hf.data import cache
from lungx_hf.films import quality
from lungx_hf.models.loading import load_classifier
from lungx_hf.training import recipe as recipes
from lungx_hf.training.objectives import Findings
from lungx_hf.training.recipe import Recipe, load_recipe
from lungx_hf.training.resuming import format_1_model
from lungx_hf.training.run import train
from tests.support import films
from tests.support.runs import dying, same_weights, tiny_recipe, train_tiny


def stop(monkeypatch, recipe, data, folder):
    with dying(monkeypatch, Findings, "train_step", 4):
        train(recipe, [str(data)], folder)


def test_after_the_shipped_recipe_has_changed(trained, hospital, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "SHIPPED_RECIPES", tmp_path)
    fields = tiny_recipe("qcsa").model_dump(mode="json")
    for name in ("small", "other"):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(fields))
    stop(monkeypatch, load_recipe("small"), hospital, tmp_path / "run")
    (tmp_path / "small.yaml").write_text(yaml.safe_dump(fields | {"epochs": 9, "model": {}}))
    for recipe, message in [
        (load_recipe("small", {"model.stem_width": 4}), "model.stem_width was 8, and is now 4"),
        (load_recipe("other"), "small, not other"),
    ]:
        with pytest.raises(LungXError, match=message):
            train(recipe, [str(hospital)], tmp_path / "run", resume=True)
    shutil.copytree(tmp_path / "run", tmp_path / "unnamed")
    for recipe, folder in ((load_recipe("small"), "run"), (None, "unnamed")):
        train(recipe, [str(hospital)], tmp_path / folder, resume=True)
        assert same_weights(tmp_path / folder, trained("qcsa"))


def test_after_the_reader_has_changed(trained, hospital, tmp_path, monkeypatch):
    stop(monkeypatch, tiny_recipe("qcsa"), hospital, tmp_path)
    monkeypatch.setattr(cache, "_reader_version", lambda: "later")
    monkeypatch.setattr(cache, "pixel_digest", lambda pixels: "other")
    monkeypatch.setattr(quality, "LEAST_SIDE", 1000)  # It would now refuse every film.
    assert same_weights(train_tiny("qcsa", hospital, tmp_path, resume=True), trained("qcsa"))


def test_after_the_parent_has_gone(trained, hospital, tmp_path, monkeypatch):
    parent = shutil.copytree(trained("qcsa"), tmp_path / "parent")
    other = films.write_hospital(tmp_path / "other", 24, first_seed=500)
    recipe = tiny_recipe("qcsa", start_from=str(parent), model={})
    train(recipe, [str(other)], tmp_path / "unbroken")
    stop(monkeypatch, recipe, other, tmp_path / "run")
    shutil.rmtree(parent)
    train(recipe, [str(other)], tmp_path / "run", resume=True)
    assert same_weights(tmp_path / "run", tmp_path / "unbroken")
    assert read_training(tmp_path / "run")["sources"] == ["hospital", "other"]
    assert (tmp_path / "run/seen.json").read_text() == (tmp_path / "unbroken/seen.json").read_text()


def test_a_changed_film_or_label_is_other_data(hospital, tmp_path, monkeypatch):
    data = shutil.copytree(hospital, tmp_path / "hospital")
    stop(monkeypatch, tiny_recipe("qcsa"), data, tmp_path / "run")
    films.write_film(data / "film-005.png", 999)
    with pytest.raises(LungXError, match=r"other data.*film-005\.png has changed"):
        train_tiny("qcsa", data, tmp_path / "run", resume=True)
    table = data / "metadata.csv"
    table.write_text(table.read_text().replace("000.png,NORMAL", "000.png,PNEUMONIA"))
    with pytest.raises(LungXError, match=r"film-000\.png had the other label"):
        train_tiny("qcsa", data, tmp_path / "run", resume=True)


def test_a_format_1_descendant_of_a_shipped_network_needs_no_parent():
    weights = load_classifier(checkpoint("qcsa")).state_dict()
    model = format_1_model(Recipe(start_from="runs/gone"), weights)
    assert model.config.crop_fraction == Predictor("qcsa").config["crop_fraction"]
    del weights["head.1.bias"]
    with pytest.raises(LungXError, match="put any checkpoint of that network there"):
        format_1_model(Recipe(start_from="runs/gone"), weights)
