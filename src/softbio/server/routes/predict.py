"""`POST /v1/predict`. An upload stays in memory, and goes when its answer does."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, get_type_hints

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from pydantic import create_model
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from softbio.core.errors import SoftbioError
from softbio.faces.results import FaceDict

UPLOAD_LIMIT = 20_000_000  # bytes; room for any phone's photo
# Waiting uploads share this much memory. A small one takes LEAST_SHARE of it, so at most 64 wait.
BUDGET, LEAST_SHARE = 128_000_000, 2_000_000
UPLOAD_SECONDS = 60  # a stalled upload must not keep its share

_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"image": _BINARY}, "required": ["image"]}
_BODY = {"image/*": {"schema": _BINARY}, "multipart/form-data": {"schema": _FORM}}
_FACE_FIELDS: Any = {k: (kind, ...) for k, kind in get_type_hints(FaceDict).items() if k != "track"}
_FACE: Any = create_model("Face", **_FACE_FIELDS)
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The faces.", "model": create_model("Faces", faces=(list[_FACE], ...))},
    413: {"description": f"The upload is larger than {UPLOAD_LIMIT // 10**6} MB."},
    422: {"description": "The image cannot be read; `detail` says why."},
    503: {"description": "Too many uploads are waiting. Try again after `Retry-After` seconds."},
}


class _MemoryParser(MultiPartParser):
    spool_max_size = UPLOAD_LIMIT + 1  # past this, it would move a file to the disk


def predict_router(find: Callable[[bytes], Sequence[Mapping[str, Any]]], threads: int) -> APIRouter:
    """The route, with `find` turning an image file's bytes into faces on `threads` threads."""
    router = APIRouter()
    workers = ThreadPoolExecutor(threads, "predict")
    free = BUDGET  # only the event loop's thread touches it

    @router.post(
        "/v1/predict",
        summary="Faces in a photo",
        responses=_RESPONSES,
        openapi_extra={"requestBody": {"required": True, "content": _BODY}},
    )
    async def predict(request: Request) -> Response:
        """Send an image as the body, or as a form's `image`. Each face has its box in pixels and
        its apparent gender and age."""
        nonlocal free
        share = max(int(request.headers.get("content-length", UPLOAD_LIMIT)), LEAST_SHARE)
        if share > free:
            raise HTTPException(503, "the server is busy; try again", {"retry-after": "1"})
        free -= share
        try:
            image = await _upload(request)
            faces = await asyncio.get_running_loop().run_in_executor(workers, find, image)
        finally:
            free += share
        return JSONResponse({"faces": faces})

    return router


async def _upload(request: Request) -> bytes:
    kind = request.headers.get("content-type", "").lower()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            body = await request.body()
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, f"the upload did not end within {UPLOAD_SECONDS} s") from error
    if not kind.startswith("multipart/form-data"):
        return body

    async def whole() -> AsyncGenerator[bytes]:
        yield body

    try:
        form = await _MemoryParser(request.headers, whole()).parse()
    except (MultiPartException, ValueError) as error:
        raise SoftbioError("the form is damaged; send it again, or the image alone") from error
    images = form.getlist("image")
    if len(images) != 1 or not isinstance(images[0], UploadFile):
        raise SoftbioError("the form needs one file named image, as in: curl -F image=@photo.jpg")
    return await images[0].read()
