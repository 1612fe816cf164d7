from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from lungx_hf import LungXError, Predictor, read_film
from lungx_hf.checkpoints.locating import SHIPPED, checkpoint
from lungx_hf.checkpoints.records import read_training
from lungx_hf.cli.train import parse_overrides
from lungx_hf.films.preprocessing import Preprocessing
from lungx_hf.models.loading import load_classifier
from lungx_hf.models.modeling_film_check import FilmCheckModel
from lungx_hf.training.models import build_model
from lungx_hf.training.recipe import Recipe, load_recipe, recipe_names
from lungx_hf.training.run import train
from tests.support import films

LARGE = ("densenet121", "lungx", "lungx-paper", "resnet50")
CLASSIFIER_RECIPES = [
    pytest.param(name, marks=[pytest.mark.slow] * (name in LARGE))
    for name in recipe_names()
    if name != "film-check"
]
BRIEFLY = {"max_steps": 2, "batch_size": 2, "mixed_precision": "no", "folds": 0}


@pytest.fixture(scope="module")
def few_films(tmp_path_factory):
    """RSNA's 24 original files where they are at hand."""
    real = films.SHARED / "rsna-kaggle-layout"
    return (
        real
        if real.is_dir()
        else films.write_hospital(tmp_path_factory.mktemp("few") / "films", 24)
    )


@pytest.mark.parametrize("name", CLASSIFIER_RECIPES)
def test_each_recipe_trains_and_its_checkpoint_predicts(name, few_films, tmp_path):
    train(load_recipe(name, BRIEFLY), [str(few_films)], tmp_path)
    # What prediction gives on the validation films is what training measured on them.
    splits, predictor = pd.read_csv(tmp_path / "splits.csv"), Predictor(tmp_path)
    held_out, point = splits[splits.split == "validation"], predictor.operating_point
    results = list(predictor.score_many(few_films / name for name in held_out.name))
    scale, shift = predictor.torch_engine.model.scales_and_shifts[0].tolist()
    logits = (np.array([result.logit for result in results]) - shift) / scale
    if parent := load_recipe(name).start_from:  # It trains under its parent's calibration.
        logits = np.polyval(
            load_classifier(checkpoint(parent)).scales_and_shifts[0].tolist(), logits
        )
    loss = np.mean(np.logaddexp(0, logits) - held_out.label * logits)
    assert loss == pytest.approx(
        read_training(tmp_path)["history"][-1]["validation"]["loss"], rel=0.05
    )
    assert point.measured and results[0].overlay().width > 500
    assert load_recipe(str(tmp_path / "recipe.yaml")) == load_recipe(name, BRIEFLY)


@pytest.mark.slow
def test_the_film_check_recipe_teaches_each_pose(few_films, tmp_path):
    (tmp_path / "other/photo").mkdir(parents=True)
    for index in range(6):
        (tmp_path / f"other/photo/{index}.png").write_bytes(
            films.encode(films.photo()[index * 30 :])
        )
    changes = {"other_pictures": str(tmp_path / "other"), "model.image_size": 64, "epochs": 1}
    changes |= {"films_per_epoch": 6400, "learning_rate": 1e-3}
    train(load_recipe("film-check", changes), [str(few_films)], tmp_path / "run")
    network = FilmCheckModel.from_pretrained(tmp_path / "run")
    pictures = [np.rot90(films.chest(), turns) for turns in range(4)] + [films.photo()]
    pixels = np.stack([Preprocessing(64)(read_film(picture)) for picture in pictures])
    classes = network(torch.from_numpy(pixels)).logits.argmax(1).tolist()
    names = ["film-0", "film-90", "film-180", "film-270", "other"]
    assert [network.config.id2label[each] for each in classes] == names


@pytest.mark.parametrize("name", [*SHIPPED, "film-check"])
def test_shipped_weights_come_from_the_committed_recipe(name):
    recorded = Recipe(
        **read_training(checkpoint(name))["recipe"] | {"other_pictures": None, "lung_masks": None}
    )
    own = films.ROOT / "scripts/recipes" / f"{name}.yaml"
    recipe = load_recipe(str(own) if own.exists() else name)
    parents = {field: getattr(recipe, field) for field in ("start_from", "teacher")}
    names = {field: path and Path(path).name for field, path in parents.items()}
    assert recorded == recipe.model_copy(update=names)


def test_flags_override_any_field():
    words = [
        "--learning-rate",
        "1e-4",
        "--model.depth=0",
        "--no-film-check",
        "--mixed-precision",
        "no",
    ]
    recipe = load_recipe("lungx-mini", parse_overrides([*words, "--positive-labels", "covid,2"]))
    assert (recipe.learning_rate, recipe.film_check, recipe.mixed_precision) == (1e-4, False, "no")
    assert (recipe.model["depth"], recipe.model["fusion_width"]) == (0, 96)
    assert recipe.positive_labels == ["covid", "2"]
    assert load_recipe("qcsa", {"select_by": "LOSS"}).select_by == "loss"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat: 1", "unknown field 'learning_rat': did you mean 'learning_rate'"),
        ("augmentation: {nois: 1}", "did you mean 'noise'"),
        ("batch_size: -1", "batch_size is -1: input should be greater than 0"),
        ("learning_rate: .inf", "learning_rate is inf"),
        ("uncertain: maybe", "uncertain is 'maybe': .*'positive', 'negative' or 'skip'"),
        ("epochs: 1\nepochs: 2", "'epochs' is given twice"),
        ("epochs: [", "not valid YAML"),
        ("", "field: value"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: lungx-maxi", "no recipe 'lungx-maxi': .*lungx-mini"),
        ("model: {dept: 3}", "unknown field 'model.dept': did you mean 'depth'"),
        ("model: {depth: deep}", "model.depth is 'deep'"),
        ("model: {backbone: nonet}", "expected the name of a timm model"),
        ("architecture: qcsa\nmodel: {widths: [6, 8]}", "multiples of 4"),
    ],
)
def test_a_wrong_recipe_names_the_value_and_what_is_expected(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(LungXError, match=message):
        build_model(load_recipe(str(tmp_path / "mine.yaml")))
