"""The errors whose messages are meant for users."""


class LungXError(ValueError):
    """Bad input. The message names the cause, so interfaces show it without a traceback."""


class FilmError(LungXError):
    """A film that gets no score."""

    def __init__(self, cause: str, name: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.name = name

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}" if self.name else self.cause


class UnreadableFilm(FilmError):
    """The file is missing, damaged, blank or past a limit."""


class NotAPicture(UnreadableFilm):
    """The file is sound but holds no picture: a DICOMDIR, a report, a program."""


class RefusedFilm(FilmError):
    """The picture is not a frontal chest film."""


def needs_packages(kind: str, packages: str) -> UnreadableFilm:
    return UnreadableFilm(f"reading {kind} needs more packages: pip install {packages}")


def check_share(what: str, share: float | None) -> None:
    if share is not None and not 0 < share < 1:
        raise LungXError(f"{what} is {share:g}: expected a number between 0 and 1, such as 0.1")
