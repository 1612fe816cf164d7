"""What the page's script asks the server for. Each answer depends on its question alone."""

import asyncio
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from zipfile import ZipFile

from fastapi import APIRouter, Body, Depends, Header, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from PIL import Image
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from ..errors import FilmError, LungXError
from ..explain.overlays import draw_film
from ..films.containers import HEAD, may_be_archive
from ..films.limits import MAX_BYTES, TOO_MANY_BYTES
from ..inference.results import choose_finding
from ..outputs.batch import Input, score_inputs
from ..outputs.rows import Record
from . import downloads, views
from .examples import EXAMPLES
from .models import Models
from .visitors import Expired, PastLimit, Visitor, Visitors

Result = TypeVar("Result")
Secret = Annotated[str, Header(alias="X-Visitor", min_length=32, max_length=64)]
_BATCH = 8
_LARGEST_PICTURE = 4096
_ARCHIVES = {"overlays": downloads.add_overlays, "dicom": downloads.add_dicom_results}


class Room:
    """A film that someone is waiting for never queues behind a list. Lists take turns."""

    def __init__(self, models: Models, visitors: Visitors) -> None:
        self._models, self._visitors = models, visitors
        self._turn = asyncio.Lock()

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/room", dependencies=[Depends(_logged_in)])
        for route in (self.reading, self.picture):
            router.get(f"/{route.__name__}")(route)
        for other in (self.upload, self.rows, self.clear, self.table, self.labels, self.archive):
            router.post(f"/{other.__name__}")(other)
        return router

    async def upload(
        self,
        request: Request,
        secret: Secret,
        name: str,
        content_length: Annotated[int, Header(ge=0)],
        single: bool = False,
    ) -> dict[str, str]:
        """The body is one file. Returns its films' names by their ids."""
        visitor, digest = self._visitors.find(secret, welcome=True), sha256()
        with visitor.receiving(content_length) as path:
            with path.open("wb") as file:
                async for chunk in request.stream():
                    film = not file.tell() and len(chunk) >= HEAD and not may_be_archive(chunk)
                    if film and content_length > MAX_BYTES:
                        raise PastLimit(TOO_MANY_BYTES)
                    if file.tell() + len(chunk) > content_length:
                        raise PastLimit("it is longer than it said")
                    file.write(chunk)
                    digest.update(chunk)
                    self._visitors.find(secret)  # A slow upload is not an idle visitor.
            if single:
                return {visitor.keep(path, name, digest.hexdigest()): name}
            return await asyncio.to_thread(visitor.add, path, name, digest.hexdigest())

    def reading(self, secret: Secret, film: str, model: str, view: str = "") -> HTMLResponse:
        item, predictor = self._film(secret, film), self._models[model]
        try:
            prediction = self._models.read(model, item, view)
        except FilmError as error:
            return HTMLResponse(views.problem(error, predictor))
        return HTMLResponse(views.reading(prediction, predictor, item.name))

    def picture(
        self, secret: Secret, film: str, model: str, view: str = "", finding: str = ""
    ) -> Response:
        """The film in full detail or, given a finding, its overlay."""
        prediction = self._models.read(model, self._film(secret, film), view)
        size = min(_LARGEST_PICTURE, max(prediction.film.pixels.shape))
        if finding:
            return _encoded(prediction.overlay(finding=finding), "JPEG", quality=90)
        return _encoded(draw_film(prediction.film, size), "PNG", compress_level=1)

    async def rows(
        self, secret: Secret, model: str, films: Annotated[list[str], Body(max_length=_BATCH)]
    ) -> dict[str, Any]:
        """Each film's row, or else why it has none."""
        visitor = self._visitors.find(secret)
        held = [film for film in films if film in visitor.films]
        records = await self._records(visitor, model, held)
        rows = [views.row(record, self._models[model]) for record in records]
        return dict.fromkeys(films, str(Expired())) | dict(zip(held, rows, strict=True))

    def clear(self, secret: Secret) -> None:
        self._visitors.find(secret, welcome=True).clear()

    async def table(self, secret: Secret, model: str) -> Response:
        visitor = self._visitors.find(secret)
        records = await self._records(visitor, model, list(visitor.films))
        predictor = await asyncio.to_thread(self._models.__getitem__, model)
        return Response(downloads.results_table(records, predictor), media_type="text/csv")

    def labels(self, model: str, marks: dict[str, dict[str, Literal[0, 1]]]) -> Response:
        """The marks stay in the browser, so they outlast the uploads."""
        table = downloads.label_table(marks, self._models[model].findings[0])
        return Response(table, media_type="text/csv")

    async def archive(
        self, secret: Secret, model: str, kind: Literal["overlays", "dicom"], finding: str = ""
    ) -> FileResponse:
        visitor = self._visitors.find(secret)
        predictor = await asyncio.to_thread(self._models.__getitem__, model)
        shown = choose_finding(finding or None, predictor.findings)
        folder = Path(tempfile.mkdtemp(dir=visitor.folder))
        with ZipFile(folder / "lungx.zip", "w") as archive:
            for films in _batches(list(visitor.films.values())):
                await self._in_turn(_ARCHIVES[kind], archive, predictor, shown, films)
                self._visitors.find(secret)
        if not archive.namelist():
            shutil.rmtree(folder)
            raise LungXError(f"No {'DICOM ' * (kind == 'dicom')}film of the worklist has a score.")
        return FileResponse(folder / "lungx.zip", background=BackgroundTask(shutil.rmtree, folder))

    def _film(self, secret: str, film: str) -> Input:
        example = EXAMPLES.get(film)
        return example.film if example else self._visitors.find(secret)[film]

    async def _records(self, visitor: Visitor, model: str, films: list[str]) -> list[Record]:
        def score(batch: Sequence[str]) -> None:
            records = score_inputs(self._models[model], [visitor[film] for film in batch])
            known.update(zip(((model, film) for film in batch), records, strict=True))

        known = visitor.records
        for batch in _batches([film for film in films if (model, film) not in known]):
            await self._in_turn(score, batch)
        return [known[model, film] for film in films]

    async def _in_turn(self, work: Callable[..., None], *arguments: Any) -> None:
        async with self._turn:
            await asyncio.to_thread(work, *arguments)


def _explain(_: Request, error: Exception) -> Response:
    status = 410 if isinstance(error, Expired) else 413 if isinstance(error, PastLimit) else 400
    return PlainTextResponse(str(error), status)


ERROR_HANDLERS: dict[type, Callable[..., Response | Awaitable[Response]]] = {
    LungXError: _explain,
    ClientDisconnect: _explain,
}


async def _logged_in(request: Request) -> None:
    if not await request.app.is_authenticated(request):
        raise HTTPException(401, "Not authenticated")


def _batches(items: Sequence[Result]) -> Iterator[Sequence[Result]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


def _encoded(picture: Image.Image, kind: str, **options: int) -> Response:
    picture.save(file := BytesIO(), kind, **options)
    return Response(file.getvalue(), media_type=Image.MIME[kind])
