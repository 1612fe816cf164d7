"""Finding the films of a table whose rows are named by the ids in DICOM headers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tqdm.auto import tqdm

from ..errors import LungXError, UnreadableFilm
from ..films.archive_paths import listing_of
from ..films.dicom_headers import Identifiers, read_header, text_of
from ..films.folders import files_of
from ..outputs.safe_csv import write_csv
from .id_columns import KEYS
from .schema import Collection, Record
from .spreadsheet_ids import DateColumn, IdColumn
from .tables import Row, Table
from .values import text

UNMATCHED_FILE = "unmatched.csv"


@dataclass
class Matches:
    """`rows` has the numbers of the rows that name each film. `reasons` are why a row has none."""

    table: Table
    rows: dict[Path, list[int]]
    reasons: dict[int, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)

    def settle(self, records: list[Record]) -> dict[Path, Record]:
        """Each film's record. A film whose rows disagree gets none."""
        for numbers in self.rows.values():
            if any(records[n]["labels"] != records[numbers[0]]["labels"] for n in numbers):
                self.reasons |= dict.fromkeys(numbers, "another row gives its film another label")
                numbers.clear()
        if not any(self.rows.values()):
            first = [f"{self.table.rows[n][0]}: {why}" for n, why in self.reasons.items()][:1]
            raise LungXError(
                "; ".join(
                    [f"no row of {self.table.name} matches any of {len(self.rows)} DICOM films"]
                    + (self.unreadable[:1] + first)
                    + ["--films names the folder or archive that holds them"]
                )
            )
        return {film: records[numbers[0]] for film, numbers in self.rows.items() if numbers}

    @property
    def unmatched(self) -> list[dict[str, str]]:
        rows = [
            {"what": self.table.rows[number][0], "why": why}
            | {name: self.table.rows[number][1].get(name, "") for name in Identifiers._fields}
            for number, why in sorted(self.reasons.items())
        ]
        films = [film for film, numbers in self.rows.items() if not numbers]
        return rows + [{"what": str(film), "why": "no row gives it a label"} for film in films]

    def describe(self) -> str:
        rows, films = len(self.table.rows), sum(map(bool, self.rows.values()))
        counts = (
            f"{rows - len(self.reasons)} of {rows} rows matched {films} of {len(self.rows)} films"
        )
        others = [f"{UNMATCHED_FILE} names the others"] * bool(self.unmatched)
        return "; ".join([counts, *others, *self.unreadable])


def match_rows(table: Table, place: Path) -> Matches:
    films, unreadable = _headers(place.absolute())
    finder = _Finder(table, films)
    matches = Matches(table, {film: [] for film in films}, unreadable=unreadable)
    for number, (_, row) in enumerate(table.rows):
        if isinstance(found := finder.find(row), str):
            matches.reasons[number] = found
        else:
            for film in found:
                matches.rows[film].append(number)
    return matches


def write_unmatched(collections: Iterable[Collection], folder: Path) -> None:
    if rows := [row for collection in collections for row in collection.unmatched]:
        write_csv(folder / UNMATCHED_FILE, rows, ["what", "why", *Identifiers._fields])


def _headers(place: Path) -> tuple[dict[Path, Identifiers], list[str]]:
    """The ids of each DICOM picture, and what is wrong with any archive."""
    from ..films.dicom import MAKER

    films, unreadable = {}, []
    for path in tqdm(files_of(place), "Reading headers", leave=False, unit="file", disable=None):
        header = read_header(path)
        if header is not None and "Rows" in header and text_of(header, "Manufacturer") != MAKER:
            films[path] = Identifiers.of(header)
        elif header is None and (listing := listing_of(path)):
            problem = listing.archive.problem
            unreadable += [f"{path.name}: {problem}"] * (type(problem) is UnreadableFilm)
    return films, unreadable


class _Finder:
    def __init__(self, table: Table, films: dict[Path, Identifiers]) -> None:
        self._films = films
        self._by_id: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for film, ids in films.items():
            for name, own in ids._asdict().items():
                if own:
                    self._by_id[name][own].append(film)
        cells = {name: [row.get(name, "") for _, row in table.rows] for name in Identifiers._fields}
        self._dates = DateColumn(cells.pop("study_date"))
        self._ids = {name: IdColumn(own, self._by_id[name]) for name, own in cells.items()}

    def find(self, row: Row) -> list[Path] | str:
        """The row's films, or why it has none."""
        key = next((key for key in KEYS if all(text(row.get(name)) for name in key)), None)
        if key is None:
            return "the row has no id"
        name, cell = key[0], row[key[0]]
        films = [film for own in self._ids[name].meanings(cell) for film in self._by_id[name][own]]
        if "study_date" in key:
            if not (dates := self._dates.meanings(row["study_date"])):
                return f"{row['study_date']!r} is no date"
            films = [film for film in films if self._digits(film) in dates]
        elif self._several(films, name) and (patient := text(row.get("patient_id"))):
            patients = self._ids["patient_id"].meanings(patient)
            films = [film for film in films if self._films[film].patient_id in patients] or films
        if not films:
            return f"no film has its {' and '.join(key).replace('_', ' ')}"
        if self._several(films, name):
            options = sorted({getattr(self._films[film], name) for film in films})
            if len(options) == 1:
                return "several patients have this id: add a column of patient ids"
            return f"{cell!r} could be {' or '.join(options[:3])}: save that column as text"
        if "study_date" in key and self._several(films, "study_uid"):
            return "several of the patient's studies fit that date: give the accession number"
        if self._ids[name].is_shared(cell):
            return f"a spreadsheet has shortened several ids to {cell!r}: save that column as text"
        return films

    def _digits(self, film: Path) -> str:
        return "".join(filter(str.isdigit, self._films[film].study_date or ""))

    def _several(self, films: list[Path], name: str) -> bool:
        ids = [self._films[film] for film in films]
        return len({(own.patient_id, getattr(own, name)) for own in ids}) > 1
