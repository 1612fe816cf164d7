import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lungx_hf import LungXError
from lungx_hf.cli.train import parse_overrides
from lungx_hf.data import values
from lungx_hf.data.label_words import label_key
from lungx_hf.data.labels import Labelling
from lungx_hf.training.recipe import load_recipe

# A meaning: a sign before, some words, a grade, and a sign after. No two read alike when joined.
meanings = st.tuples(
    st.sampled_from(["", "-", "+", "?", "!", "\N{NOT SIGN}", "~"]),
    st.lists(
        st.sampled_from(["no", "pneumonia", "covid", "肺炎", "न्यूमोनिया", "न्यूमोनया"]),
        min_size=1,
        max_size=3,
    ).map(tuple),
    st.sampled_from(["", " 1", " -1", " +1", " 12", " 1-2", " 1.2", " 1/2", " 1 2", " <1", " >1"]),
    st.sampled_from(["", "+", "-", "?", "++", "--", "+/-", "±", "(-)", "(+)", "*", "✓", "✗"]),
)


def label_by(labelling, word):
    reading = labelling.read(word, "PNEUMONIA", labelling.names())
    return reading and (0 if reading.normal else reading.labels["PNEUMONIA"])


@st.composite
def spellings(draw, meaning):
    before, words, grade, after = meaning
    joined = draw(st.sampled_from([" ", "_", "-", "", ".", "  ", " - "])).join(words)
    text = before + joined + grade + draw(st.sampled_from(["", " "])) + after
    minus = draw(st.sampled_from("-\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}"))
    return draw(st.sampled_from([str, str.upper, str.title]))(f" {text.replace('-', minus)} ")


@settings(max_examples=600)
@given(meanings, meanings, st.sets(st.integers(0, 3), max_size=2), st.data())
def test_two_spellings_become_one_only_if_they_mean_the_same(first, other, changed, data):
    second = tuple(other[part] if part in changed else first[part] for part in range(4))
    keys = [label_key(data.draw(spellings(meaning))) for meaning in (first, second)]
    assert (keys[0] == keys[1]) == (first == second)


@pytest.mark.parametrize(
    ("label", "words"),
    [
        (1, ["Pneumonia+", "pneumonia (+)", "PNEUMONIA +ve", "+1", "1,0", "viral_pneumonia"]),
        (0, ["Pneumonia-", "pneumonia (-)", "Pneumonia\N{MINUS SIGN}", "pneumonia -ve", "-0.0"]),
        (0, ["No-Pneumonia", "nopneumonia", "Normal.", "No_Lung_Opacity_Not_Normal"]),
        (None, ["Pneumonia?", "?pneumonia", "pneumonia +/-", "-pneumonia", "normal?", "n/o", "1-"]),
    ],
)
def test_a_sign_is_part_of_the_word(label, words):
    assert [label_by(Labelling(), word) for word in words] == [label] * len(words)


def test_own_words_may_be_signs_but_not_mean_both():
    flags = ["--positive-labels", "+", "--negative-labels", "-"]
    recipe = load_recipe("fine-tune", parse_overrides(flags))
    assert (label_by(recipe, "+"), label_by(recipe, "-")) == (1, 0)
    with pytest.raises(LungXError, match="both the positive and the negative"):
        label_by(Labelling(positive_labels=["TB"], negative_labels=["tb"]), "TB")


@pytest.mark.parametrize(
    ("cell", "years"),
    [
        *[("058Y", 58), ("013M", 13 / 12), ("002W", 14 / 365), ("001D", 1 / 365), ("40,5", 40.5)],
        *[("6 months", 0.5), ("6 mo.", 0.5), ("1y 6m", 1.5), ("45 years old", 45), ("45 y/o", 45)],
        *[(">89", 89), ("90+", 90), ("3 Days", 3 / 365), ("", None), ("n/a", None)],
    ],
)
def test_ages(cell, years):
    assert values.age(cell) == pytest.approx(years)


def test_an_age_that_could_be_a_sex_is_not_guessed():
    with pytest.raises(LungXError, match="could be months or a male"):
        values.age("45M")
