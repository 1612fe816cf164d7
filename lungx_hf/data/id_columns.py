"""The headings under which hospitals' tables keep the ids of a DICOM header."""

_PERSONS = ("patient", "subject", "pat", "pt", "participant", "person")
_RECORDS = ("MRN", "PID", "medical record", "NHS")
_NUMBERS = ("", "id", "no", "number", "nr", "num", "code", "identifier", "MRN")
PATIENT_IDS = (
    *(f"{word} {kind}" for word in (*_PERSONS, *_RECORDS) for kind in _NUMBERS),
    "hospital number",
    "hospital no",
)
_STUDIES = ("study", "exam", "examination", "scan", "acquisition", "procedure", "x-ray", "film")

# Named as the fields of `Identifiers`, each with its best heading first.
IDS = {
    "sop_uid": ("SOP UID", "SOP Instance UID", "instance UID", "image UID"),
    "series_uid": ("series UID", "Series Instance UID"),
    "study_uid": ("study UID", "Study Instance UID"),
    "accession": tuple(f"{word} {kind}" for word in ("accession", "acc") for kind in _NUMBERS),
    # Beside an id, a column headed only "Patient" holds the name.
    "patient_id": tuple(sorted(PATIENT_IDS, key=lambda heading: heading.strip() in _PERSONS)),
    "study_date": (
        *(form.format(word) for word in _STUDIES for form in ("{} date", "date of {}")),
        "study datetime",
        "date",
    ),
}
# What can name a row's films, the most exact first.
KEYS = (
    ("sop_uid",),
    ("series_uid",),
    ("study_uid",),
    ("accession",),
    ("patient_id", "study_date"),
)
