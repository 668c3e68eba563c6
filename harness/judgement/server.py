"""The built-in annotator page. A link is the only credential, and reaches one annotator's votes alone."""

import hmac
import os
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field

from harness.core.errors import HarnessError, InputError
from harness.core.progress import log
from harness.judgement.desk import Desk
from harness.store.workspace import Workspace

_PAGE = Path(__file__).with_name("page")
_ASSETS = {"script.js": "text/javascript", "style.css": "text/css"}
_MOST_BYTES = 16_384
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class _Act(BaseModel):
    action: Literal["vote", "skip", "undo"]
    unit: str
    answer: str = Field("", max_length=1000)


def tokens(store: Workspace, study: str, names: Sequence[str]) -> dict[str, str]:
    """Each annotator's token. They survive a restart, and are not in the store, which people share."""
    path = store.db.folder / "links.secret"
    with store.working_on("links"):
        if not path.exists() or path.stat().st_size < 32:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(secrets.token_bytes(32))
                file.flush()
                os.fsync(file.fileno())
        secret = path.read_bytes()
    return {name: hmac.new(secret, f"{study} {name}".encode(), "sha256").hexdigest()[:32] for name in names}


def make_app(desk: Desk, by_name: dict[str, str]) -> FastAPI:
    """The handlers are coroutines that never await the store, so they reach it one at a time."""
    app = FastAPI(openapi_url=None)

    def annotator(token: str) -> str:
        for name, known in by_name.items():
            if hmac.compare_digest(known.encode(), token.encode()):
                return name
        raise HTTPException(404, "This link is not valid. Ask the researcher for yours.")

    @app.middleware("http")
    async def guard(request: Request, call_next: Any) -> Any:
        size = request.headers.get("content-length", "")
        if request.method == "POST" and not (size.isdecimal() and int(size) <= _MOST_BYTES):
            return JSONResponse({"detail": "The answer is too long."}, 413)
        response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(HarnessError)
    async def explain(_request: Request, error: HarnessError) -> Response:
        if isinstance(error, InputError):
            return JSONResponse({"detail": str(error)}, 400)
        log.warning("%s", error)
        return JSONResponse({"detail": "The server cannot store answers just now."}, 503)

    @app.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in _ASSETS:
            raise HTTPException(404)
        return Response((_PAGE / name).read_bytes(), media_type=_ASSETS[name])

    @app.get("/a/{token}")
    async def page(token: str) -> Response:
        annotator(token)
        return Response((_PAGE / "index.html").read_bytes(), media_type="text/html")

    @app.get("/a/{token}/state")
    async def state(token: str) -> dict[str, Any]:
        return desk.state(annotator(token))

    @app.post("/a/{token}/state")
    async def act(token: str, body: _Act) -> dict[str, Any]:
        name = annotator(token)
        desk.act(name, body.action, body.unit, body.answer)
        return desk.state(name)

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}. Choose another --port") from error


def serve(app: FastAPI, listener: socket.socket) -> None:
    """No access log: the paths hold the tokens."""
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning", lifespan="off")).run([listener])
