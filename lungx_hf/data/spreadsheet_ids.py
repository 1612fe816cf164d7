"""What an id or a date may have been before a spreadsheet took it for a number."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache

from dateutil import parser

_SCIENTIFIC = re.compile(r"\d([.,]\d+)?e\+?\d\d?")
_KEPT_DIGITS = 15  # A spreadsheet's numbers have no more.
_DAY_ZERO = datetime(1899, 12, 30)


class IdColumn:
    """Finds the headers' ids that the cells of one column may stand for."""

    def __init__(self, cells: Iterable[str], ids: Iterable[str]) -> None:
        self._cells = Counter(map(_tidy, cells))
        self._keeps_zeros = any(re.fullmatch(r"0\d+", cell) for cell in self._cells)
        self._by_text, self._by_number = defaultdict(set), defaultdict(set)
        for own in ids:
            self._by_text[own.casefold()].add(own)
            if own.isdecimal():
                self._by_number[int(own)].add(own)
        self._numbers = sorted(self._by_number)

    def meanings(self, cell: str) -> set[str]:
        word = _tidy(cell)
        exact = self._by_text.get(cell.casefold()) or self._by_text.get(word, set())
        if not word.isdecimal():
            return exact or self._near(word)
        if exact and self._keeps_zeros:
            return exact
        return self._by_number.get(int(word)) or self._near(word)

    def is_shared(self, cell: str) -> bool:
        """Whether several rows were shortened to this, so that none can be told from the rest."""
        word = _tidy(cell)
        return self._cells[word] > 1 and word not in self._by_text and bool(self._near(word))

    def _near(self, word: str) -> set[str]:
        if _SCIENTIFIC.fullmatch(word):
            number = Decimal(word.replace(",", "."))
            return self._within(int(number), 10 ** max(0, int(number.as_tuple().exponent)) // 2)
        if not word.isdecimal() or len(word) < 12:
            return set()
        zeros, lost = len(word) - len(word.rstrip("0")), len(word) - _KEPT_DIGITS
        found = self._within(int(word), 10**lost - 1) if zeros >= lost > 0 else set()
        # Saved as 1.23E+15, and then opened again.
        return found or (self._within(int(word), 10**zeros // 2) if zeros >= 6 else set())

    def _within(self, number: int, reach: int) -> set[str]:
        numbers = self._numbers
        near = numbers[bisect_left(numbers, number - reach) : bisect_right(numbers, number + reach)]
        return {own for each in near for own in self._by_number[each]}


def _tidy(cell: str) -> str:
    word = re.sub(r'^\'|^="(.*)"$', r"\1", cell.casefold())  # Two ways to keep a cell text.
    if re.fullmatch(r"\d{1,3}([ ,']\d{3})+", word):
        return re.sub(r"\D", "", word)
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", word)


class DateColumn:
    """03/04/2021 is read as the column's other dates must be, or else both ways."""

    def __init__(self, cells: Iterable[str]) -> None:
        readings = [_readings(cell) for cell in set(cells)]
        proven = {next(iter(own)) for own in readings if len(own) == 1}
        self._orders = (proven - {"any"} or {"day", "month"}) | {"any"}

    def meanings(self, cell: str) -> set[str]:
        """As a header writes dates."""
        return {date for order, date in _readings(cell).items() if order in self._orders}


@cache
def _readings(cell: str) -> dict[str, str]:
    """The date under each order of day and month in which it exists."""
    if re.fullmatch(r"\d{5}(\.\d+)?", cell):
        return {"any": f"{_DAY_ZERO + timedelta(int(cell[:5])):%Y%m%d}"}
    found = {}
    if numbers := re.match(r"(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b", cell):
        year = "%Y" if len(numbers[3]) == 4 else "%y"
        for order, form in (("day", f"%d %m {year}"), ("month", f"%m %d {year}")):
            with suppress(ValueError):
                found[order] = f"{datetime.strptime(' '.join(numbers.groups()), form):%Y%m%d}"
        return found
    with suppress(ValueError, OverflowError):
        # A part that the cell lacks would differ between the two.
        one, other = (parser.parse(cell, default=datetime(n, n, n), ignoretz=True) for n in (1, 3))
        found = {"any": f"{one:%Y%m%d}"} if one == other else {}
    return found
