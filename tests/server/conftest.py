import contextlib
import json
from datetime import datetime

import httpx
import numpy as np
import pytest
import serving

from softbio.counting.totals import Totals
from softbio.server.app import site_app
from softbio.server.box import Box
from softbio.server.demo import write_clip
from softbio.server.site import read_site


@pytest.fixture(scope="session")
def postgres():
    with serving.postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_name(request, tmp_path):
    """What a site file's `database` says, for an empty one of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "totals.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Someone crosses the middle every five seconds, to the right first."""
    path = tmp_path_factory.mktemp("clip") / "door.mp4"
    write_clip(path)
    return path


@pytest.fixture
def make_site(tmp_path):
    """Write and read a site file. `cameras` gives each name's source."""

    def make(cameras=None, name="site", timezone="Europe/Oslo", **settings):
        lines = [f"{k} = {json.dumps(v)}" for k, v in (settings | {"timezone": timezone}).items()]
        for camera, source in (cameras or {}).items():
            lines += [f"[cameras.{json.dumps(camera)}]", f"source = {json.dumps(str(source))}"]
        (tmp_path / f"{name}.toml").write_text("\n".join(lines) + "\n")
        return read_site(tmp_path / f"{name}.toml")

    return make


@pytest.fixture
def start(make_site):
    """Run a site. Gives an HTTP client, with the site's `box` and the server's `address`."""
    with contextlib.ExitStack() as stack:

        def run(*arguments, token=None, **settings):
            box = stack.enter_context(Box(make_site(*arguments, **settings)).running())
            address = stack.enter_context(serving.served(site_app(box, token=token)))
            client = stack.enter_context(httpx.Client(base_url=address, timeout=60))
            client.box, client.address = box, address
            return client

        yield run


@pytest.fixture(scope="session")
def crowd(predictor):
    """A watched minute with so many women of 25 and men of 55."""

    def make(female=0, male=0, **fields):
        totals = Totals(seconds_seen=60, **fields)
        for p_female, age in [(0.99, 25)] * female + [(0.01, 55)] * male:
            answers = {"gender": np.array([p_female, 1 - p_female]), "age": np.eye(101)[age]}
            totals.add_face(answers, 100, predictor.model.info)
        return totals

    return make


@pytest.fixture
def store():
    """Give a box minutes, as (camera, ISO time with an offset, totals), and see them stored."""

    def put(box, *minutes):
        for camera, time, totals in minutes:
            box.outbox.put(camera, int(datetime.fromisoformat(time).timestamp()), totals)
        box.outbox.deliver(box.database)
        box.database.report("elsewhere", {camera: {"state": "live"} for camera, *_ in minutes})

    return put
