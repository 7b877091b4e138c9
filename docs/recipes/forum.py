"""A forum's "similar questions" box. Run it with `uvicorn --app-dir docs/recipes forum:app`.

The browser calls the forum's own backend, which alone knows qdup's address and token.
"""

import os
from pathlib import Path
from typing import Annotated, Any

import requests
from fastapi import Body, FastAPI
from fastapi.responses import FileResponse

MIN_SCORE = 0.1  # below a duplicate's 0.5, since the question is still incomplete
TIMEOUT_SECONDS = 2

app = FastAPI(openapi_url=None)


@app.get("/")
def get_form() -> FileResponse:
    """Returns the form for a new question."""
    return FileResponse(Path(__file__).with_name("forum.html"))


@app.post("/similar")
def list_similar_questions(title: Annotated[str, Body(embed=True, max_length=500)]) -> list[Any]:
    """Returns the questions that resemble `title`. If qdup is down, the box is only empty."""
    try:
        response = requests.post(
            f"{os.environ['QDUP_URL']}/search",
            json={"text": title, "top_k": 5},
            headers={"Authorization": f"Bearer {os.environ.get('QDUP_TOKEN', 'none')}"},
            timeout=TIMEOUT_SECONDS,
        )
        response.raise_for_status()
    except requests.RequestException:
        return []
    return [result for result in response.json()["results"] if result["score"] >= MIN_SCORE]
