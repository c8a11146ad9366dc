"""A plain FastAPI route, as its documentation would have it, with uvloop and httptools."""

from typing import Any

from actor import Actor
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
actor = Actor()


class Request(BaseModel):
    """The body of /decide."""

    policy: str
    node: str
    seq: int
    state: list[float]


@app.post("/decide")
async def decide(request: Request) -> dict[str, Any]:
    return actor.answer([vars(request)])[0]
