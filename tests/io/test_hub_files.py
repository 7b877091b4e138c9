import functools
import http.server
import json
import threading

import huggingface_hub
import pytest

import qdup
from qdup.data.vectors import find_vectors
from qdup.io import hub_files
from qdup.io.hub_files import ENCODER_FILES, fetch_model_files
from qdup.matching.matcher_directory import BUNDLED_MATCHERS_DIRECTORY
from qdup.models.registry import DEFAULT_ENCODER
from qdup.training.encoders import find_encoder


class HubHandler(http.server.BaseHTTPRequestHandler):
    """Replies with the server's `status` and `error_code`. Every file's content is `{}`."""

    def do_HEAD(self):
        self.server.request_paths.append(self.path)
        self.send_response(self.server.status)
        self.send_header("X-Error-Code", self.server.error_code)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", '"abc"')
        self.send_header("Content-Length", "2")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A loopback server that replaces the hub, with an empty client cache."""
    with http.server.HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.status, server.error_code, server.request_paths = 200, "", []
        download_file = functools.partial(
            huggingface_hub.hf_hub_download,
            endpoint=f"http://127.0.0.1:{server.server_port}",
            cache_dir=tmp_path / "hub",
            token=False,
        )
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
        monkeypatch.setattr("time.sleep", lambda _: None)  # the client's retry backoff
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "error_code", "expected_message"),
    [
        (401, "GatedRepo", "the model is gated.*HF_TOKEN"),
        (404, "EntryNotFound", "it has no model.safetensors"),
        (429, "", "rate limit exceeded.*retry"),
        (404, "RepoNotFound", "no such model"),
        (404, "RevisionNotFound", "it has no revision main"),
        (503, "", "HTTP 503"),
    ],
)
def test_each_hub_error_has_its_own_message(hub, status, error_code, expected_message):
    hub.status, hub.error_code = status, error_code
    with pytest.raises(
        qdup.QdupError, match=f"^can't download a/b .*{expected_message}.*--encoder DIRECTORY$"
    ):
        find_encoder("a/b")


@pytest.mark.parametrize("model_name", ["english", "fast", "multilingual", "finetuned"])
def test_default_models_are_requested_at_a_commit(hub, model_name):
    model = DEFAULT_ENCODER
    if model_name != "finetuned":
        settings_path = BUNDLED_MATCHERS_DIRECTORY / model_name / "matcher.json"
        encoder = json.loads(settings_path.read_bytes())["encoder"]
        model = encoder["name"]
        assert hub_files.PINNED_MODELS[model].checksums[0] == encoder["sha256"]
    fetch_model_files(model, ENCODER_FILES, "")
    [revision] = {path.split("/")[-2] for path in hub.request_paths}
    assert len(revision) == 40


@pytest.mark.parametrize("find_source", [find_encoder, find_vectors])
def test_training_rejects_a_pinned_model_with_other_content(hub, find_source):
    with pytest.raises(
        qdup.QdupError, match=f"is corrupt, or is not from {DEFAULT_ENCODER} at revision"
    ):
        find_source(f"hf:{DEFAULT_ENCODER}")


@pytest.mark.parametrize(
    ("file_name", "overrides"),
    [("config.json", {"num_hidden_layers": 3}), ("tokenizer.json", {"normalizer": None})],
)
def test_matcher_rejects_a_modified_config_or_tokenizer(
    matcher, tmp_path, monkeypatch, file_name, overrides
):
    monkeypatch.setenv("QDUP_CACHE", str(tmp_path / "cache"))
    for file in fetch_model_files(matcher.settings.encoder.name, ENCODER_FILES, ""):
        if file.name == file_name:
            (tmp_path / file.name).write_text(json.dumps(json.loads(file.read_bytes()) | overrides))
        else:
            (tmp_path / file.name).symlink_to(file)
    with pytest.raises(qdup.QdupError, match=f"{file_name}: is corrupt, or is not"):
        qdup.compare("a", "b", qdup.load(encoder=tmp_path))
