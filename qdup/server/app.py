"""The routes of `qdup serve`. Each calls one operation of the collection."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from pydantic import AfterValidator

from qdup.clustering.constraints import ContradictionError
from qdup.collection.database import StorageError
from qdup.collection.items import MAX_ID_LENGTH
from qdup.collection.stored_collection import StoredCollection, UnknownIdError
from qdup.console import logger
from qdup.data.ids import format_id
from qdup.errors import QdupError
from qdup.reporting.collection_review import build_collection_review
from qdup.reporting.review_page import build_review_page, format_payload
from qdup.server import schemas
from qdup.server.access import AccessMiddleware, AccessPolicy
from qdup.version import VERSION

STATUS_BY_ERROR = {
    UnknownIdError: HTTPStatus.NOT_FOUND,
    ContradictionError: HTTPStatus.CONFLICT,
    StorageError: HTTPStatus.SERVICE_UNAVAILABLE,
}
PAGE_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'"}  # invalid in a meta element
PRIVATE_HEADERS = {"Cache-Control": "no-store"}
LABEL_SOURCE_NAME = "the request"


def _describe_errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": schemas.Error} for status in statuses}


async def _get_collection(request: Request) -> StoredCollection:
    return request.app.state.collection


def _normalize_id(item_id: str) -> str:
    if not (item_id := format_id(item_id)):
        raise ValueError("the id is blank")
    return item_id


CollectionDependency = Annotated[StoredCollection, Depends(_get_collection)]
ItemId = Annotated[
    str, Path(alias="id", max_length=MAX_ID_LENGTH, pattern=r"\S"), AfterValidator(_normalize_id)
]

public_router = APIRouter()
# `HTTPBearer` only documents the token, which `AccessMiddleware` checks.
router = APIRouter(
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses=_describe_errors(400, 401, 403, 422, 503) | {413: {}},
)


@public_router.get("/", response_class=HTMLResponse)
def get_page() -> Response:
    """Returns the page for searching and reviewing the collection."""
    return HTMLResponse(build_review_page(None), headers=PAGE_HEADERS)


@public_router.get("/healthz")
async def get_health() -> schemas.Health:
    """Succeeds once the model and the index are loaded."""
    return schemas.Health()


@router.post("/search")
async def search(query: schemas.Query, collection: CollectionDependency) -> schemas.Results:
    """Returns the `top_k` items that are most similar to `text`, whatever their scores."""
    # FastAPI would hand a synchronous route to a thread twice: to run it, and to serialize.
    [results] = await run_in_threadpool(collection.search, [query.text], query.top_k)
    return schemas.Results(results=[schemas.Result(**result._asdict()) for result in results])


@router.get("/items/{id:path}", responses=_describe_errors(404))
def get_item(
    item_id: ItemId, collection: CollectionDependency, response: Response
) -> schemas.StoredItem:
    """Returns an item."""
    response.headers.update(PRIVATE_HEADERS)
    return schemas.StoredItem(id=item_id, text=collection.read_text(item_id))


@router.put("/items/{id:path}", status_code=HTTPStatus.NO_CONTENT)
def put_item(item_id: ItemId, item: schemas.ItemContent, collection: CollectionDependency) -> None:
    """Adds an item or replaces its text. It responds once that is on disk."""
    collection.write_items({item_id: item.text})


@router.delete("/items/{id:path}", status_code=204, responses=_describe_errors(404))
def delete_item(item_id: ItemId, collection: CollectionDependency) -> None:
    """Removes an item. It responds once the text is erased from the collection's files."""
    collection.remove_items([item_id])


@router.post("/compare")
def compare(pair: schemas.Pair, collection: CollectionDependency) -> schemas.Comparison:
    """Scores two texts. A label on them overrides the matcher."""
    prediction, score = collection.compare_texts(pair.question1, pair.question2)
    return schemas.Comparison(prediction=prediction, score=score)


@router.post("/labels", status_code=HTTPStatus.NO_CONTENT, responses=_describe_errors(409))
def set_label(pair: schemas.PairLabel, collection: CollectionDependency) -> None:
    """Labels two texts, unless that contradicts other labels. It responds once that is on disk."""
    collection.update_labels([(pair.question1, pair.question2, pair.label)], LABEL_SOURCE_NAME)


@router.patch("/labels", status_code=HTTPStatus.NO_CONTENT, responses=_describe_errors(409))
def update_labels(pairs: list[schemas.PairLabelChange], collection: CollectionDependency) -> None:
    """Sets or removes several labels atomically."""
    changes = [(pair.question1, pair.question2, pair.label) for pair in pairs]
    collection.update_labels(changes, LABEL_SOURCE_NAME)


@router.get("/collection")
def get_collection_info(collection: CollectionDependency) -> schemas.CollectionInfo:
    """Returns the number of items."""
    return schemas.CollectionInfo(item_count=collection.count_items())


@router.get("/review", include_in_schema=False)
def get_review(collection: CollectionDependency) -> Response:
    """Returns the page's content, whose layout is private to the page."""
    payload = format_payload(build_collection_review(collection))
    return Response(payload, headers=PRIVATE_HEADERS, media_type="application/json")


def create_app(collection: StoredCollection, policy: AccessPolicy) -> FastAPI:
    """Returns the ASGI application that serves `collection` to the clients that `policy` allows."""
    app = FastAPI(
        title="qdup",
        version=VERSION,
        docs=None,  # its pages would load scripts from a CDN
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=schemas.MAX_BODY_BYTES,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            QdupError: _handle_collection_error,
            RequestValidationError: _handle_validation_error,
        },
    )
    app.state.collection = collection
    app.include_router(public_router)
    app.include_router(router)
    app.add_middleware(AccessMiddleware, policy)
    return app


async def _handle_collection_error(_request: Request, error: QdupError) -> Response:
    status = STATUS_BY_ERROR.get(type(error), HTTPStatus.SERVICE_UNAVAILABLE)
    if status.is_server_error:
        logger.error(str(error))
    return JSONResponse({"detail": str(error)}, status)


async def _handle_validation_error(_request: Request, error: RequestValidationError) -> Response:
    """Names the first invalid field. FastAPI's own response would repeat the whole input."""
    first_error = error.errors()[0]
    location = ascii(".".join(map(str, first_error["loc"]))[:100]).strip("'")
    return JSONResponse({"detail": f"{location}: {first_error['msg']}"}, 422)
