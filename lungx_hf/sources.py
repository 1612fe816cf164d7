"""What is known of the public collections: their credit, terms and overlap."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Source(NamedTuple):
    title: str
    credit: str
    terms: str
    labels: str  # What it means when a film has a finding.
    research_only: bool = False  # Such terms bind what is trained on it.
    adults: bool = True  # All of its patients, or nearly.


_MINED = "a mention in the film's report, found by a program"
SOURCES = {
    "kermany": Source(
        "Kermany (children, Guangzhou)",
        "Kermany, Zhang and Goldbaum, 2018, doi:10.17632/rscbjbr9sj.2; graded by physicians",
        "CC BY 4.0",
        "a diagnosis that physicians graded on the film",
        adults=False,
    ),
    "rsna": Source(
        "RSNA (mostly adults, NIH Clinical Center)",
        "Images: NIH Clinical Center (Wang et al., 2017). Labels and boxes: radiologists of RSNA "
        "and the Society of Thoracic Radiology (Shih et al., 2019)",
        "The RSNA Pneumonia Detection Challenge's terms, which ask for this credit",
        "an opacity that radiologists marked on the film",
    ),
    "nih": Source(
        "NIH ChestX-ray14",
        "NIH Clinical Center (Wang et al., 2017); labels mined from reports",
        "Credit to the NIH Clinical Center is required",
        _MINED,
    ),
    "covid-qu-ex": Source(
        "COVID-QU-Ex lung masks",
        "Tahir et al., 2021; drawn with a model's help and checked by its authors",
        "CC BY-SA 4.0",
        "a diagnosis",
    ),
    "chexpert": Source(
        "CheXpert (Stanford)",
        "Irvin et al., 2019; labels mined from reports",
        "Stanford's research use agreement: non-commercial research only; "
        "the films may not be passed on",
        _MINED,
        research_only=True,
    ),
    "mimic": Source(
        "MIMIC-CXR (Beth Israel Deaconess Medical Center)",
        "Johnson et al., 2019; labels mined from reports",
        "PhysioNet's credentialed licence: research only; the films may not be passed on",
        _MINED,
        research_only=True,
    ),
}
# RSNA's films were drawn from NIH's, so training on either has seen some of the other.
OVERLAPS = {"rsna": "nih", "nih": "rsna"}


def title_of(source: str) -> str:
    return SOURCES[source].title if source in SOURCES else source


def adults_only(findings: Sequence[str], taught_by: Mapping[str, Sequence[str]]) -> str | None:
    """A sentence on the findings that only collections of adults added to the main one."""
    main, *others = findings
    added = {name: set(taught_by.get(name, ())) - set(taught_by.get(main, ())) for name in others}
    named = [
        name
        for name, keys in added.items()
        if keys and all(key in SOURCES and SOURCES[key].adults for key in keys)
    ]
    if not named:
        return None
    which = "The other findings" if named == others else f"These findings ({', '.join(named)})"
    return f"{which} were measured on adults only."
