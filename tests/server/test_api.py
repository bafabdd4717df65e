import itertools
import socket
import tempfile
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest
from pictures import PORTRAIT, table
from prometheus_client.parser import text_string_to_metric_families
from serving import wait_for

from softbio.counting.rows import COLUMNS, ESTIMATE_COLUMNS, totals_row
from softbio.counting.totals import Totals
from softbio.server.routes import predict

DAY = {"from": "2026-06-01", "to": "2026-06-02"}


def at(clock):
    return f"2026-06-01T{clock}+02:00"


def totals(client, **query):
    return client.get("/v1/totals", params=DAY | query).raise_for_status().json()


def test_predict_answers_as_python_does(start, predictor, monkeypatch):
    client, photo = start(), PORTRAIT.read_bytes()
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", None)  # the way to the disk
    expected = {"faces": [face.to_dict() for face in predictor.predict(photo)]}
    assert expected["faces"]
    assert client.post("/v1/predict", content=photo).json() == expected
    assert client.post("/v1/predict", files={"image": photo + bytes(5 * 10**6)}).json() == expected


def test_predict_names_what_is_wrong(start):
    client, photo = start(), PORTRAIT.read_bytes()
    form = {"content-type": "multipart/form-data; boundary=x"}
    for request, status, cause in [
        ({"content": b""}, 422, "empty"),
        ({"content": str(PORTRAIT)}, 422, "not an image"),
        ({"content": photo[:3000]}, 422, "damaged"),
        ({"data": {"image": str(PORTRAIT)}, "files": {"other": b"1"}}, 422, "file named image"),
        ({"content": b"nonsense", "headers": form}, 422, "form"),
        ({"content": bytes(predict.UPLOAD_LIMIT + 1)}, 413, "20 MB"),
    ]:
        answer = client.post("/v1/predict", **request)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), cause


def test_overload_gets_503_and_passes(start, monkeypatch):
    monkeypatch.setattr(predict, "BUDGET", predict.LEAST_SHARE)
    client = start()

    def status():
        return client.post("/v1/predict", content=b"x").status_code

    with socket.create_connection(("127.0.0.1", httpx.URL(client.address).port)) as slow:
        slow.sendall(b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
        wait_for(lambda: status() == 503)
        assert client.get("/healthz").status_code == 200
    wait_for(lambda: status() == 422)


def test_a_longer_period_is_read_from_summed_counts(start, store, crowd, database_name):
    client = start(database=database_name)
    few, many = crowd(female=5), crowd(female=10, male=85)
    store(client.box, ("door", at("09:00"), few), ("door", at("09:59"), many))
    [hour] = totals(client)
    time = datetime.fromisoformat(at("09:00"))
    assert hour == totals_row(few + many, "door", time, time.timestamp(), time.timestamp() + 3600)
    assert hour["female_share"] < 0.25  # the mean of the two minutes' shares is over a half
    assert [row["faces"] for row in totals(client, every="minute")] == [5, 95]


def test_ranges_cameras_and_csv(start, store, crowd):
    client, name = start(), '=1+1,"door"'
    lately = datetime.now(UTC).replace(second=0) - timedelta(hours=23)
    store(
        client.box,
        (name, at("09:10"), crowd(6)),
        ("back", at("10:00"), crowd(7)),
        ("back", at("11:00"), Totals()),
        ("back", lately.isoformat(), crowd(8)),
    )

    def faces(**query):
        return [row["faces"] for row in totals(client, **query)]

    assert [row["faces"] for row in client.get("/v1/totals").json()] == [8]
    assert faces() == [6, 7, None]
    assert faces(camera=name) == faces(**{"from": at("09:30"), "to": "2026-06-01T10:00"}) == [6]
    assert len(client.get(f"/v1/totals?from={at('10:00')}&to=2026-06-02").json()) == 2
    rows = table(client.get("/v1/totals", params=DAY | {"format": "csv"}).text)
    assert list(rows[0]) == COLUMNS
    assert [(row["source"], row["faces"]) for row in rows[::2]] == [(f"'{name}", "6"), ("back", "")]
    wrong = {"camera": "side", "from": "1/6/2026", "to": "2026-06-01", "every": "year"}
    for key, value in [*wrong.items(), ("from", "0001-01-01")]:
        answer = client.get("/v1/totals", params=DAY | {key: value})
        assert answer.status_code == 422 and answer.json()["detail"].startswith(f"{key}: ")


def test_no_subtraction_of_answers_tells_on_fewer_than_five(start, store, crowd):
    """Each answer with estimates is a sum of minutes. No small set of minutes may be a linear
    combination of those sums."""
    client = start()
    people = {
        "09:00": 6, "09:01": 9, "09:02": 1,
        "10:00": 5, "10:01": 5,
        "11:00": 2,
        "12:00": 20, "12:01": 7, "12:02": 3, "12:03": 2,
    }  # fmt: skip
    store(client.box, *(("door", at(clock), crowd(count)) for clock, count in people.items()))
    starts = np.array([datetime.fromisoformat(at(clock)).timestamp() for clock in people])
    sums = []
    for every, since in itertools.product(("minute", "hour", "day"), ["00:00", *people]):
        for row in totals(client, every=every, **{"from": at(since)}):
            if any(row[column] is not None for column in ESTIMATE_COLUMNS):
                sums.append((row["start"] <= starts) & (starts < row["end"]))
    rank = np.linalg.matrix_rank(np.array(sums))
    assert rank >= 5  # most periods are still shown
    for chosen in itertools.product((0, 1), repeat=len(people)):
        if 0 < np.dot(chosen, list(people.values())) < 5:
            assert np.linalg.matrix_rank(np.array([*sums, chosen])) > rank, chosen


def test_the_dashboard_adds_no_estimate_from_a_small_camera_or_day(start, store, crowd):
    client = start()
    store(
        client.box,
        ("door", at("09:00"), crowd(female=10)),
        ("back", at("09:00"), crowd(male=1)),
        ("door", "2026-06-02T09:00+02:00", crowd(male=2)),
    )

    def summary(last, **query):
        days = {"first": "2026-06-01", "last": last, "step": "day"}
        return client.get("/data/overview", params=days | query).json()["summary"]

    alone, together = summary("2026-06-01", camera="door"), summary("2026-06-02")
    assert (alone["faces"], together["faces"]) == (10, 13)
    assert alone["female"] > 8
    assert all(alone[column] == together[column] for column in ESTIMATE_COLUMNS)


def test_gaps_are_not_zeros(start, store, crowd):
    client = start()
    store(client.box, ("door", at("09:00"), crowd()), ("door", at("11:00"), crowd(2)))
    query = {"first": "2026-06-01", "last": "2026-06-01", "step": "hour"}
    overview = client.get("/data/overview", params=query).json()
    assert [bar["faces"] for bar in overview["bars"][9:12]] == [0, None, 2]
    assert overview["bars"][9]["watched"] == pytest.approx(1 / 60, abs=0.001)
    assert overview["heat"][0][9:12] == [0, None, 2]


def test_metrics_and_the_apis_description(start, clip):
    name = 'a"b\\c} 1'
    client = start({name: clip})
    client.post("/v1/predict", content=b"")
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [(sample.name, sample.labels) for family in families for sample in family.samples]
    assert ("softbio_camera_up", {"camera": name}) in samples
    assert ("softbio_request_seconds_count", {"route": "/v1/predict", "status": "422"}) in samples
    paths = client.get("/openapi.json").json()["paths"]
    assert list(paths) == ["/v1/predict", "/v1/totals", "/healthz", "/metrics"]
    names = [parameter["name"] for parameter in paths["/v1/totals"]["get"]["parameters"]]
    assert sorted(names) == ["camera", "every", "format", "from", "to"]
