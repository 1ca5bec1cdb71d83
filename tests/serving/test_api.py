"""The API and its guards, through the application object and with no listener."""

import asyncio
import gzip
import io
import json
import multiprocessing
import zipfile
from pathlib import Path

import polars as pl
import pytest
from fastapi import Request
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal
from served import MARKUP, patients

from bayesift import InputError, NaiveBayes
from bayesift.files.writing import write_table
from bayesift.model.file import read_model
from bayesift.serving.answering import Answerer
from bayesift.serving.application import MOST_UPLOADS, Service, application
from bayesift.serving.guard import token_for

LIMIT = 1_000_000
NEW = patients(500, seed=1).drop("诊断")
ROW = NEW.row(0, named=True)
FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*/*.bayes"))


def client_of(path, host="127.0.0.1", token=None, **settings):
    app = application(Answerer(read_model(path), settings), host, token, LIMIT)
    return TestClient(app, "http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def client(model_file):
    with client_of(model_file) as client:
        yield client


@pytest.mark.parametrize("rows", [1, 20, 500])
@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("", ""),
        ("explain=true", "--explain"),
        ("error_rate=0.05&unknown_rate=0.1", "--error-rate 0.05 --unknown-rate 0.1"),
    ],
)
def test_answers_are_those_of_predict(client, model_file, shell, rows, query, options):
    NEW.head(rows).write_csv("new.csv")
    expected = json.loads(shell(f"predict {model_file} new.csv --json {options}").out)
    answers = client.post(f"/predict?{query}", json=NEW.head(rows).to_dicts()).json()
    assert_frame_equal(pl.DataFrame(answers), pl.DataFrame(expected))
    download = client.post(f"/predict/file?{query}", content=Path("new.csv").read_bytes())
    assert download.text == shell(f"predict {model_file} new.csv {options}").out


@pytest.mark.parametrize(
    ("row", "query", "options"),
    [
        ({name: cell for name, cell in ROW.items() if name != "血糖"}, "", ""),
        (ROW | {"血糖": "high"}, "", ""),
        (ROW | {"血糖": True}, "", ""),
        (ROW, "error_rate=2", "--error-rate 2"),
    ],
)
def test_a_mistake_has_the_shells_message(client, model_file, shell, row, query, options):
    pl.DataFrame([row]).write_csv("new.csv")
    message = shell(f"predict {model_file} new.csv {options}").err.removeprefix("Error: ").strip()
    reply = client.post(f"/predict?{query}", json=[row])
    assert reply.status_code == 422
    assert reply.json()["detail"] == message.replace(" (line 2 of new.csv)", "")
    reply = client.post(f"/predict/file?name=new.csv&{query}", content=Path("new.csv").read_bytes())
    assert (reply.status_code, reply.json()["detail"]) == (422, message)


@pytest.mark.parametrize(
    "body",
    [b"", b"[{", b"\xff", b'"/etc/hostname"', b'["/etc/hostname"]', b"[[1]]", b"[{}]", b"[" * 9999]
    + [json.dumps([ROW | {"血糖": cell}]) for cell in ([1], {}, "\ud800", 1e999, 10**400)],
    ids=lambda body: repr(body)[:12],
)
def test_a_bad_body_is_the_clients_mistake(client, body):
    assert client.post("/predict", content=body).status_code == 422


def test_a_row_of_numbers_gets_the_same_answer_alone_and_in_any_order(tmp_path):
    NaiveBayes().fit(patients()["年龄", "血糖", "诊断"], "诊断").save(tmp_path / "numbers.bayes")
    client, row = client_of(tmp_path / "numbers.bayes"), {"血糖": 6.1, "年龄": 50}
    alone, twice = (client.post("/predict", json=[row] * count).json() for count in (1, 2))
    assert_frame_equal(pl.DataFrame(alone * 2), pl.DataFrame(twice))
    assert client.post("/predict", json=[{"血糖": 6.1}]).status_code == 422
    assert client.post("/predict", json=[row | {"年龄": 10**400}]).status_code == 422


def test_no_rows_give_no_answers_and_empty_cells_are_missing(client):
    assert client.post("/predict", json=[]).json() == []
    (answer,) = client.post("/predict", json=[dict.fromkeys(ROW)]).json()
    assert 0.25 < answer["p_糖尿病"] < 0.45


def test_notices_come_in_a_header(client):
    reply = client.post("/predict", json=[ROW | {"吸烟": "sometimes"}])
    assert "'sometimes'" in json.loads(reply.headers["bayesift-notices"])[0]
    assert "bayesift-notices" not in client.post("/predict", json=[ROW]).headers


def test_a_preview_counts_all_rows_and_finds_drift(client):
    content = NEW.with_columns(pl.col("血糖") * 18).write_csv()
    seen = client.post("/predict/file?format=preview", content=content).json()
    assert (seen["rows"], len(seen["first"]), seen["columns"][0]) == (500, 10, "patient_id")
    assert [each["column"] for each in seen["drift"]] == ["血糖"]
    assert seen["statuses"]["unknown"] > 400
    assert any("grossly" in notice for notice in seen["notices"])


def test_text_stays_text_in_downloads(client):
    content = NEW.head(3).with_columns(patient_id=pl.lit("=SUM(A1)")).write_csv()
    assert "'=SUM(A1)" in client.post("/predict/file", content=content).text
    book = client.post("/predict/file?format=xlsx", content=content).content
    sheet = zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml")
    assert b"=SUM(A1)" in sheet
    assert b"<f>" not in sheet


def test_no_path_is_read(client, model_file):
    path = model_file.with_name("training.csv")
    assert client.post("/predict/file", params={"name": path}).status_code == 422
    reply = client.post("/predict/file", params={"labels": path}, content=NEW.write_csv())
    assert "no option called 'labels'" in reply.json()["detail"]
    assert client.post("/predict/file?format=csv/../x", content=NEW.write_csv()).status_code == 422


def test_uploads_past_the_limit_are_refused_packed_or_not(client, tmp_path):
    many = pl.concat([NEW] * 60)
    text = many.write_csv().encode()
    write_table(many.head(8000), tmp_path / "many.xlsx")
    with zipfile.ZipFile(far := io.BytesIO(), "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:B2"/><c r="AZ300000"/>')
    packed = gzip.compress(text), (tmp_path / "many.xlsx").read_bytes(), far.getvalue()
    assert max(map(len, packed)) < LIMIT < len(text)
    for content in text, iter([text[:LIMIT], text[LIMIT:]]), *packed:
        reply = client.post("/predict/file", content=content)
        assert (reply.status_code, "1 MB" in reply.json()["detail"]) == (413, True)
    assert client.post("/predict", content=text).status_code == 413
    NEW.write_parquet(parquet := io.BytesIO())
    assert "Parquet" in client.post("/predict/file", content=parquet.getvalue()).json()["detail"]
    with zipfile.ZipFile(ods := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "<table/>")
    for content in ods.getvalue(), b"\xd0\xcf\x11\xe0" + bytes(600):
        assert "as CSV or xlsx" in client.post("/predict/file", content=content).json()["detail"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example:8000"}, 403),
        ({"Host": "other.example:8000", "Origin": "http://other.example:8000"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers, status):
    assert client.post("/predict", json=[ROW], headers=headers).status_code == status
    assert client.get("/", headers=headers).status_code == status


def test_any_other_address_requires_a_token(model_file):
    assert [token_for(host, None) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    made = [token_for(host, "") for host in ("0.0.0.0", "", "::", "192.0.2.7", "lab")]
    assert len({token for token in made if len(token) >= 32}) == 5
    with pytest.raises(InputError, match="--token"):
        token_for("0.0.0.0", "two words")
    client, right = client_of(model_file, "0.0.0.0", made[0]), f"Bearer {made[0]}"
    for given, status in ("", 401), ("Bearer wrong", 401), (right, 200):
        headers = {"Host": "lab:8000", "Authorization": given}
        assert client.post("/predict", json=[ROW], headers=headers).status_code == status
        assert client.get("/model", headers=headers).status_code == status
        assert client.get("/openapi.json", headers=headers).status_code == status
    foreign = {"Authorization": right, "Origin": "http://other.example"}
    assert client.post("/predict", json=[ROW], headers=foreign).status_code == 403
    assert client.get("/health").json() == {"status": "ok"}
    assert "诊断" not in client.get("/").text


def test_a_worker_that_dies_is_replaced(model_file):
    others = set(multiprocessing.active_children())
    with client_of(model_file) as client:
        (worker,) = set(multiprocessing.active_children()) - others
        worker.kill()
        worker.join()
        first, second = (client.post("/predict/file", content=NEW.write_csv()) for _ in range(2))
    assert (first.status_code, second.status_code) == (422, 200)


def test_uploads_take_turns_and_hold_up_no_short_request(model_file, monkeypatch):
    monkeypatch.setattr("bayesift.serving.application.STALL_SECONDS", 0.3)
    service, read = Service(Answerer(read_model(model_file), {}), LIMIT), []

    def request(name, *pieces):
        """Its client stalls after these pieces, unless the last is empty."""
        left = list(pieces)

        async def receive():
            if not left:
                await asyncio.Event().wait()
            read.append(name)
            return {"type": "http.request", "body": left[0], "more_body": bool(left.pop(0))}

        return service.predict(
            Request({"type": "http", "headers": [], "query_string": ""}, receive)
        )

    async def scene():
        long = [request(at, b" " * 40_000, b" ") for at in range(MOST_UPLOADS + 2)]
        stalled = asyncio.gather(*long, return_exceptions=True)
        while len(read) < 2 * MOST_UPLOADS + 2:
            await asyncio.sleep(0)
        assert (await request("short", json.dumps([ROW]).encode(), b"")).status_code == 200
        assert [read.count(at) for at in range(len(long))] == [2] * MOST_UPLOADS + [1, 1]
        assert all("upload paused" in str(error) for error in await stalled)

    asyncio.run(scene())
    service.workers.stop()


def test_a_failure_logs_no_row(client, monkeypatch, caplog):
    monkeypatch.setattr(Answerer, "rows", lambda _, body, asked: int(body))
    quiet = TestClient(client.app, "http://127.0.0.1")
    assert quiet.post("/predict", json=[ROW]).status_code == 500
    assert "ValueError" in caplog.text
    assert ROW["patient_id"] not in caplog.text


def test_the_model_and_the_api_are_described(client):
    facts, operation = client.get("/model").json(), client.get("/openapi.json").json()
    age, _, smoking, _ = facts["columns"]
    assert (facts["target"], smoking["levels"]) == ("诊断", ["否", "是"])
    assert 30 < float(age["usual"][0]) < 40 < 62 < float(age["usual"][1]) < 72
    row = operation["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert row["schema"]["items"]["required"] == ["年龄", "血糖", "吸烟", MARKUP]


def test_the_servers_own_rule_holds_for_requests(model_file):
    client = client_of(model_file, threshold=0.01, positive="糖尿病", error_rate=0.1)
    (answer,) = client.post("/predict", json=[dict.fromkeys(ROW)]).json()
    assert (answer["prediction"], "candidates" in answer) == ("糖尿病", True)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_kind_of_model_answers_its_own_hints(path):
    client = client_of(path)
    facts = client.get("/model").json()
    row = {c["name"]: (c.get("levels") or c.get("usual") or [None])[-1] for c in facts["columns"]}
    reply = client.post("/predict?explain=true", json=[row])
    assert reply.status_code == 200, reply.text
    assert reply.json()[0]["prediction"] in facts["labels"]
    assert facts["recall"] is None or path.parent.name != "format-1"
