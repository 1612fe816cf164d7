import json

import pytest

from lungx_hf import LungXError, Predictor
from lungx_hf.cli.train import parse_overrides
from lungx_hf.inference.checkpoints import SHIPPED, checkpoint, read_training
from lungx_hf.training.models import build_model
from lungx_hf.training.recipe import Recipe, load_recipe, recipe_names
from lungx_hf.training.run import train
from tests.support import films

CLASSIFIER_RECIPES = [name for name in recipe_names() if name != "film-check"]
BRIEFLY = {"max_steps": 2, "batch_size": 2}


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
    result = Predictor(tmp_path)(films.CLEAR)
    assert 0 < result.probability < 1 and result.overlay().width == 640
    assert load_recipe(str(tmp_path / "recipe.yaml")) == load_recipe(name, BRIEFLY)


def test_the_film_check_recipe_trains(few_films, tmp_path):
    (tmp_path / "other/photo").mkdir(parents=True)
    for index in range(6):
        (tmp_path / f"other/photo/{index}.png").write_bytes(
            films.encode(films.photo()[index * 30 :])
        )
    changes = {"max_steps": 2, "other_pictures": str(tmp_path / "other")}
    train(load_recipe("film-check", changes), [str(few_films)], tmp_path / "run")
    assert json.loads((tmp_path / "run/config.json").read_text())["id2label"]["8"] == "other"


@pytest.mark.parametrize("name", [*SHIPPED, "film-check"])
def test_shipped_weights_come_from_the_committed_recipe(name):
    recorded = Recipe(**read_training(checkpoint(name))["recipe"] | {"other_pictures": None})
    assert recorded == load_recipe(name)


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
