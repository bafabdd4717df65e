"""What several routes take from a request."""

from typing import Annotated

from fastapi import Depends, Query, Request

from softbio.core.errors import SoftbioError
from softbio.server.box import Box
from softbio.server.cameras import Camera


async def _box(request: Request) -> Box:
    return request.app.state.box


ThisBox = Annotated[Box, Depends(_box)]


def _chosen_cameras(
    box: ThisBox,
    camera: Annotated[
        list[str] | None, Query(description="A camera's name; repeat it for more. By default all.")
    ] = None,
) -> list[str]:
    names = [name for name in camera or () if name]
    if not set(names) <= box.cameras.keys():
        known = box.camera_names()
        if not set(names) <= set(known):
            raise SoftbioError(f"camera: there is no such one; there are: {', '.join(known)}")
    return names


async def _local_camera(box: ThisBox, camera: str) -> Camera:
    if camera not in box.cameras:
        raise SoftbioError("camera: this box runs no such camera")
    return box.cameras[camera]


ChosenCameras = Annotated[list[str], Depends(_chosen_cameras)]
LocalCamera = Annotated[Camera, Depends(_local_camera)]
