"""What is known of the public collections: their credit, terms and overlap."""

from typing import NamedTuple


class Source(NamedTuple):
    title: str
    credit: str
    terms: str
    labels: str  # What it means when a film has a finding.
    research_only: bool = False  # Such terms bind what is trained on it.


_MINED = "a mention in the film's report, found by a program"
SOURCES = {
    "kermany": Source(
        "Kermany (children, Guangzhou)",
        "Kermany, Zhang and Goldbaum, 2018, doi:10.17632/rscbjbr9sj.2; graded by physicians",
        "CC BY 4.0",
        "a diagnosis that physicians graded on the film",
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
