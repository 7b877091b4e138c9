"""The HTTP API: its routes, its limits and its access checks."""

import json
import runpy
import socket
from pathlib import Path

import pytest
import requests
import schemathesis
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, settings

import qdup
from qdup.cli import main
from qdup.server.access import AccessPolicy
from qdup.server.app import create_app
from qdup.server.schemas import MAX_BODY_BYTES, MAX_TEXT_LENGTH, MAX_TOP_K
from tests.servers import serve_app, serve_collection

RESET, RESET_PARAPHRASE = "How do I reset my password?", "How can I reset my password?"
PARCEL = "Where is my parcel?"
RECIPES_DIRECTORY = Path(__file__).parents[2] / "docs" / "recipes"


@pytest.fixture
def collection(tmp_path):
    with qdup.Collection(tmp_path / "faq") as collection:
        collection.add({"1": RESET, "2": PARCEL})
        yield collection


@pytest.fixture
def client(collection):
    with create_client(collection) as client:
        yield client


def create_client(collection, **policy):
    return TestClient(create_app(collection.storage, AccessPolicy(**policy)), "http://localhost")


def search_ids(client, text, **body):
    response = client.post("/search", json={"text": text, **body})
    return [result["id"] for result in response.json()["results"]]


def test_items_are_searchable_once_written_by_any_process(client, collection):
    assert client.put("/items/a%2Fb c%3F", json={"text": RESET_PARAPHRASE}).status_code == 204
    assert client.get("/items/a/b c%3F").json() == {"id": "a/b c?", "text": RESET_PARAPHRASE}
    response = client.post("/search", json={"text": RESET_PARAPHRASE, "top_k": 1})
    assert response.json() == {"results": [{"id": "a/b c?", "text": RESET_PARAPHRASE, "score": 1}]}
    assert [client.delete("/items/1").status_code for _ in range(2)] == [204, 404]
    qdup.Collection(collection.directory).add({"3": RESET})
    assert search_ids(client, RESET) == ["3", "a/b c?", "2"]
    assert search_ids(client, " ") == []
    assert client.put("/items/%20", json={"text": RESET}).status_code == 422


def test_labels_bind_and_contradictions_conflict(client):
    def post(path, question1, question2, **fields):
        return client.post(path, json={"question1": question1, "question2": question2, **fields})

    expected = qdup.compare(RESET, RESET_PARAPHRASE)
    assert post("/compare", RESET, RESET_PARAPHRASE).json() == {
        "prediction": 1,
        "score": pytest.approx(expected["score"], abs=1e-4),
    }
    assert post("/labels", RESET, RESET_PARAPHRASE, label=0).status_code == 204
    assert post("/compare", RESET_PARAPHRASE, RESET).json()["prediction"] == 0
    assert search_ids(client, RESET_PARAPHRASE) == ["2"]
    post("/labels", RESET, PARCEL, label=1)
    response = post("/labels", PARCEL, RESET_PARAPHRASE, label=1)
    assert response.status_code == 409
    assert all(text in response.json()["detail"] for text in (RESET, RESET_PARAPHRASE, PARCEL))


def test_input_past_a_limit_is_refused_briefly(client):
    statuses_by_body = {
        json.dumps({"text": "x" * (MAX_TEXT_LENGTH + 1)}): 422,
        json.dumps({"text": "x", "top_k": MAX_TOP_K + 1}): 422,
        json.dumps({"text": "half \ud83d"}): 422,
        json.dumps({"text": "x", "\ud83d": 1}): 422,
        '{"text": ': 422,
        " " * (MAX_BODY_BYTES + 1): 413,
    }
    headers = {"Content-Type": "application/json"}
    for body, status in statuses_by_body.items():
        for content in body, iter([body.encode()]):  # the second is chunked
            response = client.post("/search", content=content, headers=headers)
            assert (response.status_code, len(response.text) < 200) == (status, True)


def test_foreign_host_or_origin_is_refused(collection):
    statuses_by_header = {
        ("Host", "[::1]:8000"): 200,
        ("Host", "Proxy.Example:443"): 200,
        ("Host", "localhost.example"): 403,
        ("Host", "192.0.2.1"): 403,
        ("Host", "[::1"): 403,
        ("Origin", "http://localhost"): 200,
        ("Origin", "http://localhost:3000"): 403,
        ("Origin", "https://other.example"): 403,
        ("Origin", "null"): 403,
    }
    with create_client(collection, host_names=["proxy.example"]) as client:
        for header, status in statuses_by_header.items():
            assert client.get("/collection", headers=[header]).status_code == status, header
        assert client.delete("/items/1", headers={"Origin": "null"}).status_code == 403
    assert len(collection) == 2


def test_token_protects_all_but_the_public_paths(collection):
    with create_client(collection, token="secret") as client:
        for path in "/", "/healthz", "/openapi.json":
            assert client.get(path).status_code == 200
            assert "parcel" not in client.get(path).text
        for value, status in ("", 401), ("Bearer wrong", 401), ("Bearer secret", 200):
            for path in "/review", "/items/1":
                assert client.get(path, headers={"Authorization": value}).status_code == status


def test_unusable_address_is_refused_before_anything_is_created(tmp_path, monkeypatch):
    monkeypatch.delenv("QDUP_TOKEN", raising=False)
    arguments = ["serve", str(tmp_path / "faq")]
    with socket.socket() as occupied:
        occupied.bind(("127.0.0.1", 0))
        with pytest.raises(SystemExit, match="pass another --host or --port"):
            main([*arguments, "--port", str(occupied.getsockname()[1])])
    monkeypatch.setattr(socket, "create_server", None)  # so the test can't bind a public address
    with pytest.raises(SystemExit, match="requires a token; set QDUP_TOKEN"):
        main([*arguments, "--host", "0.0.0.0"])
    assert not any(tmp_path.iterdir())


def test_responses_conform_to_the_openapi_schema(collection):
    checks = {"negative_data_rejection": {"expected-statuses": ["4xx"]}}  # the default omits 413
    config = schemathesis.Config.from_dict({"checks": checks})
    with serve_collection(collection, "secret") as url, requests.Session() as session:
        schema = schemathesis.openapi.from_url(f"{url}/openapi.json", config=config)
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) == 10
        for operation in operations:
            for mode in schemathesis.GenerationMode:
                check_operation(operation, mode, session)


def check_operation(operation, mode, session):
    @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(generation_mode=mode))
    def check_case(case):
        case.call_and_validate(session=session, headers={"Authorization": "Bearer secret"})

    if operation.body or mode.is_positive:
        check_case()


def test_github_bot_comments_on_a_duplicate(collection, monkeypatch, write_file):
    mock_github, comments = FastAPI(), []

    @mock_github.post("/repos/owner/project/issues/{number}/comments", status_code=201)
    async def create_comment(number: int, request: Request):
        comments.append((number, request.headers["Authorization"], await request.json()))

    def run_bot(action, number, title):
        event = {"action": action, "issue": {"number": number, "title": title, "body": None}}
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(write_file("event.json", json.dumps(event))))
        runpy.run_path(str(RECIPES_DIRECTORY / "github_bot.py"), run_name="__main__")

    with serve_collection(collection, "secret") as url, serve_app(mock_github) as github_url:
        monkeypatch.setenv("QDUP_URL", url)
        monkeypatch.setenv("QDUP_TOKEN", "secret")
        monkeypatch.setenv("GITHUB_API_URL", github_url)
        monkeypatch.setenv("GITHUB_REPOSITORY", "owner/project")
        monkeypatch.setenv("GITHUB_TOKEN", "mock")
        run_bot("opened", 3, RESET_PARAPHRASE)
        run_bot("opened", 4, "Why is the sky blue?")
        run_bot("edited", 4, PARCEL)
        run_bot("deleted", 2, PARCEL)
        run_bot("deleted", 9, "")
    assert comments == [(3, "Bearer mock", {"body": "This may be a duplicate of #1."})]
    assert collection.search(PARCEL, 1)["id"].tolist() == ["4"]
