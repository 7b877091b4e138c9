"""The bodies of requests and responses, and their limits. They define the OpenAPI schema."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_BODY_BYTES = 1_000_000
MAX_TEXT_LENGTH = 100_000  # characters
MAX_TOP_K = 100

type Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
type LabelledText = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=r"\S")]
type Label = Annotated[Literal[0, 1], Field(description="1 for Same, and 0 for Different")]


class RequestBody(BaseModel):
    """Rejects an unknown field, which is probably a misspelt one."""

    model_config = ConfigDict(extra="forbid")


class Query(RequestBody):
    """A text to search for."""

    text: Text
    top_k: int = Field(5, ge=1, le=MAX_TOP_K)


class Result(BaseModel):
    """An item, and the probability that it duplicates the query."""

    id: str
    text: str
    score: float


class Results(BaseModel):
    """The most similar items, best first."""

    results: list[Result]


class ItemContent(RequestBody):
    """An item's text."""

    text: Text


class StoredItem(BaseModel):
    """An item as it is stored."""

    id: str
    text: str


class Pair(RequestBody):
    """Two texts to compare."""

    question1: Text
    question2: Text


class Comparison(BaseModel):
    """Whether two texts are duplicates (1) or not (0), and the probability that they are."""

    prediction: int
    score: float


class PairLabel(RequestBody):
    """A constraint on two texts."""

    question1: LabelledText
    question2: LabelledText
    label: Label


class PairLabelChange(RequestBody):
    """A constraint on two texts, or null to remove one."""

    question1: LabelledText
    question2: LabelledText
    label: Label | None


class CollectionInfo(BaseModel):
    """The collection's size."""

    item_count: int


class Health(BaseModel):
    """The server accepts requests."""

    status: Literal["ok"] = "ok"


class Error(BaseModel):
    """Why a request was refused. It changed nothing."""

    detail: str
