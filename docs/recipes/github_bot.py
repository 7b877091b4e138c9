"""Comments on a new GitHub issue with its likely duplicates, and keeps the collection up to date.

It runs as a step of GitHub Actions, on the `issues` events opened, edited, deleted and transferred.
"""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

MIN_SCORE = 0.5
MAX_DUPLICATE_COUNT = 3
TIMEOUT_SECONDS = 30


def send_request(method: str, url: str, token: str, body: object = None) -> Any:
    """Sends `body` as JSON to `url` with `method` and `token`, and returns the parsed response."""
    data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(url, data, headers, method=method)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        return json.loads(response.read() or "null")


def call_qdup(method: str, path: str, body: object = None) -> Any:
    """Sends `body` to qdup's `path` with `method`, and returns the parsed response."""
    return send_request(method, os.environ["QDUP_URL"] + path, os.environ["QDUP_TOKEN"], body)


def handle_event(event: dict[str, Any]) -> None:
    """Handles the payload `event` of one `issues` event."""
    issue = event["issue"]
    number, text = str(issue["number"]), f"{issue['title']}\n{issue['body'] or ''}"
    if event["action"] in ("deleted", "transferred"):
        try:
            call_qdup("DELETE", f"/items/{number}")
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
        return
    call_qdup("PUT", f"/items/{number}", {"text": text})
    if event["action"] != "opened":
        return
    results = call_qdup("POST", "/search", {"text": text, "top_k": MAX_DUPLICATE_COUNT + 1})
    # Only numbers are quoted, so no issue's text can put a mention or a link in the comment.
    references = [
        f"#{result['id']}"
        for result in results["results"]
        if result["id"] != number and result["id"].isdecimal() and result["score"] >= MIN_SCORE
    ]
    if references:
        repository_url = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}"
        comment = {"body": f"This may be a duplicate of {', '.join(references)}."}
        url = f"{repository_url}/issues/{number}/comments"
        send_request("POST", url, os.environ["GITHUB_TOKEN"], comment)


if __name__ == "__main__":
    handle_event(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))
