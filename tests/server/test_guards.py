import socket

import httpx
import pytest
from fastapi import Request
from serving import served

from softbio.core.errors import SoftbioError
from softbio.server import web

TOKEN = "a-token-for-the-tests"


def echo_app(token=None):
    app = web.create_app("echo", token=token, body_limit=1000)

    @app.api_route("/", methods=["GET", "POST"])
    async def length(request: Request):
        return len(await request.body())

    return app


@pytest.fixture(scope="module")
def open_address():
    with served(echo_app()) as address:
        yield address


@pytest.fixture(scope="module")
def locked_address():
    with served(echo_app(TOKEN)) as address:
        yield address


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "[broken"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:9000"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_other_sites_are_refused(open_address, method, headers, status):
    response = httpx.request(method, open_address, headers=headers)
    assert response.status_code == status
    assert "default-src 'self'" in response.headers["content-security-policy"]
    assert "access-control-allow-origin" not in response.headers


def test_a_link_from_another_site_opens(open_address):
    headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert httpx.get(open_address, headers=headers).status_code == 200


def test_other_addresses_need_a_token():
    with pytest.raises(SoftbioError, match="SOFTBIO_TOKEN"):
        web.listen(echo_app(), "0.0.0.0", 0)
    with pytest.raises(SoftbioError, match="16 or more"):
        echo_app("short")


def test_a_port_in_use_is_named(open_address):
    with pytest.raises(SoftbioError, match="--port"):
        web.listen(echo_app(), "127.0.0.1", httpx.URL(open_address).port)


def test_the_token_opens_and_nothing_else_does(locked_address):
    with httpx.Client(base_url=locked_address) as client:
        assert client.get("/").status_code == 401
        assert client.get("/openapi.json").status_code == 401
        assert client.get("/", headers={"authorization": "Bearer wrong"}).status_code == 401
        assert client.get("/", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert client.get("/", headers={"accept": "text/html"}).headers["location"] == "/sign-in"
        assert client.post("/sign-in", data={"token": "wröng"}).status_code == 401
        cookie = client.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"]
        assert "HttpOnly" in cookie and TOKEN not in cookie
        assert client.get("/").status_code == 200
        assert client.post("/", headers={"origin": "http://other.example"}).status_code == 403


def test_a_large_body_is_refused_unread(open_address):
    assert httpx.post(open_address, content=bytes(1000)).json() == 1000
    assert httpx.post(open_address, content=iter([bytes(600)] * 2)).status_code == 413
    with socket.create_connection(("127.0.0.1", httpx.URL(open_address).port)) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1001\r\n\r\n")
        assert b" 413 " in connection.recv(100)
