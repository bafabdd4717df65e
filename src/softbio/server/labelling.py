"""The label page, and the routes behind it."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import cv2
from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.tasks import AGE, AGE_BANDS, GENDER, band_name
from softbio.data.labels import folder_gender
from softbio.labelling.questions import define_task
from softbio.labelling.session import Session
from softbio.labelling.trainer import REPORT, Trainer
from softbio.media.geometry import resize
from softbio.media.images import load_image
from softbio.server.web import create_app, page

_CARD, _ZOOM = 320, 1600  # the long side of an image as it is sent, in pixels
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class TaskForm(BaseModel):
    name: str
    classes: list[str] = []


class Answers(BaseModel):
    labels: dict[int, str]  # by card


class Skip(BaseModel):
    id: int


class PageTurn(BaseModel):
    review: bool = False


def create_label_app(
    folder: PathLike,
    output: PathLike,
    task: str | None = None,
    classes: Sequence[str] = (),
    *,
    token: str | None = None,
    train_options: Mapping[str, Any] | None = None,
) -> FastAPI:
    """The application of `softbio label`.

    Args:
        folder: The images to label.
        output: The label file, which may hold labels already.
        task: "gender", "age" or a column's name. Without it, the page asks.
        classes: A column's classes. Without them, those in the file; or else the page asks.
        token: A secret that every request must show.
        train_options: Further keywords for `train`.
    """
    session = Session(folder, output)
    trainer = Trainer(session, train_options)
    if classes and not task:
        task = "gender" if set(map(folder_gender, classes)) == set(GENDER.classes) else "class"
    if task and (defined := define_task(task, classes, session.file.samples.values())):
        session.begin(defined)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with session.background.running():
            yield
            trainer.stop(wait=10)

    app = create_app("softbio label", token=token, lifespan=lifespan, openapi_url=None)

    @app.get("/")
    def index() -> Response:
        return page(
            "label.html",
            folder=session.folder,
            output=session.file.path,
            name=os.path.basename(session.folder),
            task=task or "",
            classes=", ".join(classes),
        )

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        question = None
        if current := session.task:
            choices = list(map(band_name, AGE_BANDS)) if current == AGE else current.classes
            question = {"name": current.name, "choices": choices}
        return {
            "task": question,
            "cards": session.cards(),
            "review": session.page.review,
            "status": session.status(),
            "training": trainer.status,
        }

    @app.post("/api/task")
    def set_task(form: TaskForm) -> dict[str, Any]:
        if not (
            defined := define_task(form.name, form.classes, list(session.file.samples.values()))
        ):
            raise SoftbioError("give at least two classes, with commas between them")
        session.begin(defined)
        return state()

    @app.post("/api/answers")
    def answer(answers: Answers) -> dict[str, Any]:
        session.answer(answers.labels)
        return state()

    @app.post("/api/skip")
    def skip(card: Skip) -> dict[str, Any]:
        session.skip(card.id)
        return state()

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        session.undo()
        return state()

    @app.post("/api/page")
    def turn_page(turn: PageTurn) -> dict[str, Any]:
        session.turn_page(turn.review)
        return state()

    @app.post("/api/train")
    def train() -> dict[str, Any]:
        trainer.start()
        return state()

    @app.post("/api/stop")
    def stop() -> dict[str, Any]:
        trainer.stop()
        return state()

    @app.get("/images/{index}")
    def image(index: int, whole: bool = False) -> Response:
        if not 0 <= index < len(session.pool.paths):
            raise HTTPException(404, "there is no such image")
        return Response(_picture(session, index, whole), media_type="image/jpeg")

    @app.get("/report")
    def report() -> Response:
        if not trainer.run or not (trainer.run.path / REPORT).exists():
            raise HTTPException(404, "there is no report yet")
        return FileResponse(
            trainer.run.path / REPORT, headers={"content-security-policy": _REPORT_POLICY}
        )

    @app.get("/model.onnx")
    def model() -> Response:
        if not trainer.run:
            raise HTTPException(404, "there is no model yet")
        return FileResponse(trainer.run.model_file, filename=f"{trainer.run.path.name}.onnx")

    return app


def _picture(session: Session, index: int, whole: bool) -> bytes:
    """A JPEG that any browser shows upright. Of a photo, a card shows the face that is learned."""
    path, cropper = session.pool.paths[index], session.pool.cropper
    pixels = cropper.resized(_CARD)(path) if cropper.detector and not whole else None
    try:
        pixels = load_image(path) if pixels is None else pixels
    except UnreadableError as error:
        raise HTTPException(404, str(error)) from error
    scale = min(1, (_ZOOM if whole else _CARD) / max(pixels.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return cv2.imencode(".jpg", resize(pixels, height, width)[..., ::-1])[1].tobytes()
