"""The routes of the built-in page: /a/TOKEN for a named annotator, and /s/TOKEN for a crowd."""

import hmac
import html
import json
import secrets
import socket
from pathlib import Path
from typing import Literal

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harness.core.errors import HarnessError, InputError
from harness.core.progress import log
from harness.people.assigning import Act, NamedDesk
from harness.people.crowd import CrowdDesk
from harness.people.links import Links
from harness.people.prolific import Visitor

_PAGE = Path(__file__).with_name("page")
_ASSETS = {
    "script.js": "text/javascript",
    "view.js": "text/javascript",
    "style.css": "text/css",
    "words.js": "text/javascript",
}
_MOST_BYTES = 16_384
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; frame-ancestors 'none'"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
]
_COOKIE, _COOKIE_SECONDS = "nc_harness_browser", 90 * 24 * 3600


class _Body(BaseModel):
    action: Literal["vote", "skip", "undo", "agree", "practised"]
    unit: str = ""
    answer: str = Field("", max_length=1000)
    tab: str = Field("", max_length=100)
    turn: int = 0

    def act(self) -> Act:
        if self.action in ("agree", "practised"):
            raise InputError("This link has no such step.")
        return Act(self.action, self.unit, self.answer, self.tab, self.turn)


class _Guard:
    """Refuses a large request before it is read, and gives every reply the page's headers."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        size = dict(scope["headers"]).get(b"content-length", b"")
        is_too_long = scope.get("method") == "POST" and not (size.isdigit() and int(size) <= _MOST_BYTES)
        app = JSONResponse({"detail": "The answer is too long."}, 413) if is_too_long else self.app
        await app(scope, receive, with_headers)


def make_app(links: Links, named: NamedDesk, crowd: CrowdDesk | None) -> FastAPI:
    """The handlers are coroutines that never await the store, so they reach it one at a time."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(_Guard)
    language = named.study.language
    words = json.loads((_PAGE / "words.json").read_text(encoding="utf-8"))[language]
    index = (_PAGE / "index.html").read_text(encoding="utf-8").replace('lang="en"', f'lang="{language}"')

    def message_page(sentence: str, status: int) -> Response:
        page = (_PAGE / "message.html").read_text(encoding="utf-8")
        return HTMLResponse(page.format(language=language, title=words["title"], text=html.escape(sentence)), status)

    def release_old_holds() -> None:
        named.release_old_holds()
        if crowd:
            crowd.release_old_holds()

    def annotator(token: str) -> str:
        if (name := links.holder(token)) is None:
            raise HTTPException(404)
        release_old_holds()
        return name

    def visit(token: str, request: Request, secret: str) -> tuple[CrowdDesk, Visitor]:
        if crowd is None or not hmac.compare_digest(links.crowd_token.encode(), token.encode()):
            raise HTTPException(404)
        if (visitor := Visitor.from_query(request.query_params, secret)) is None:
            raise InputError(words["noId"])
        if not secret:
            raise InputError(words["noCookie"])
        release_old_holds()
        return crowd, visitor

    def refuse(request: Request, sentence: str, status: int) -> Response:
        is_for_script = request.url.path.endswith("/state")
        return JSONResponse({"detail": sentence}, status) if is_for_script else message_page(sentence, status)

    @app.exception_handler(404)
    async def not_found(request: Request, _error: Exception) -> Response:
        return refuse(request, words["badLink"], 404)

    @app.exception_handler(HarnessError)
    async def explain(request: Request, error: HarnessError) -> Response:
        if isinstance(error, InputError):
            return refuse(request, str(error), 400)
        log.warning("%s", error)
        return refuse(request, words["cannotStore"], 503)

    @app.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in _ASSETS:
            raise HTTPException(404)
        script = f"export const words = {json.dumps(words)};" if name == "words.js" else None
        return Response(script or (_PAGE / name).read_bytes(), media_type=_ASSETS[name])

    @app.get("/a/{token}")
    async def page(token: str) -> Response:
        annotator(token)
        return HTMLResponse(index)

    @app.get("/a/{token}/state")
    async def state(token: str) -> Response:
        return JSONResponse(named.state(annotator(token)))

    @app.post("/a/{token}/state")
    async def act(token: str, body: _Body) -> Response:
        return JSONResponse(named.act(annotator(token), body.act()))

    @app.get("/s/{token}")
    async def crowd_page(token: str, request: Request) -> Response:
        """The browser gets its secret here, before it joins, so that a lost reply cannot lock anyone out."""
        secret = request.cookies.get(_COOKIE) or secrets.token_urlsafe(32)
        visit(token, request, secret)
        response = HTMLResponse(index)
        response.set_cookie(_COOKIE, secret, _COOKIE_SECONDS, httponly=True, secure=request.url.scheme == "https")
        return response

    @app.get("/s/{token}/state")
    async def crowd_state(token: str, request: Request) -> Response:
        desk, visitor = visit(token, request, request.cookies.get(_COOKIE, ""))
        return JSONResponse(desk.state(visitor))

    @app.post("/s/{token}/state")
    async def crowd_act(token: str, request: Request, body: _Body) -> Response:
        desk, visitor = visit(token, request, request.cookies.get(_COOKIE, ""))
        step = {"agree": desk.agree, "practised": desk.practised}.get(body.action)
        return JSONResponse(step(visitor) if step else desk.act(visitor, body.act()))

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}. Choose another --port") from error


def serve(app: FastAPI, listener: socket.socket) -> None:
    """No access log: the paths hold the tokens."""
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning", lifespan="off")).run([listener])
