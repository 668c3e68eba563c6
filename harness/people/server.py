"""The server of the built-in page. Its routes are /a/TOKEN for a named annotator, and /s/TOKEN for a crowd."""

import hmac
import html
import json
import secrets
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.core.errors import HarnessError, InputError
from harness.core.progress import log
from harness.people.annotators import Links, listed_names
from harness.people.assigning import PAGE_FILES, Act, NamedAssigner, UnitPool
from harness.people.crowd import CrowdAssigner
from harness.people.prolific import QUERY, Crowd, Recruitment, Visitor, require_web_address
from harness.store.votes import open_study

_ASSETS = {"script.js": "text/javascript", "view.js": "text/javascript", "style.css": "text/css"}
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_MOST_BYTES = 16_384
_HEADERS = [
    ("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
]
_COOKIE, _COOKIE_SECONDS = "nc_harness_browser", 90 * 24 * 3600


def open_page(
    study: str | None,
    annotators: str,
    crowd: Crowd,
    host: str,
    port: int,
    public_url: str | None,
    workspace: str | Path | None,
) -> tuple[dict[str, Any], Callable[[], None]]:
    """Begin to listen. Returns the links with what to know about them, and the function that serves until Ctrl-C."""
    if public_url:
        require_web_address("--public-url", public_url)
    with ExitStack() as stack:
        ballots, found = stack.enter_context(open_study(workspace, study))
        plan = None if crowd == Crowd() else Recruitment(found, crowd)
        if plan:
            refusal = f"{found.name} is already being served to a crowd"
            stack.enter_context(ballots.store.working_on(f"crowd-{found.id}", refusal))
        listener = stack.enter_context(_listen(host, port))
        found = ballots.set_terms(found, quota=crowd.quota, idle_minutes=crowd.idle_minutes)
        links, pool = Links(ballots, found), UnitPool(ballots, found)
        tokens = links.invite(listed_names(annotators) if annotators or plan else links.usual_names(pool.own_units))
        app = _make_app(links, NamedAssigner(pool), CrowdAssigner(pool, plan) if plan else None)
        warnings = list(plan.warnings) if plan else []
        if not plan and links.participants.places_taken():
            warnings.append("a crowd has joined this study, and its link works only with --crowd")
        serving = stack.pop_all()

    def serve() -> None:
        with serving, suppress(KeyboardInterrupt):  # There is no access log, since the paths hold the tokens.
            config = uvicorn.Config(app, access_log=False, log_level="warning", lifespan="off", headers=_HEADERS)
            uvicorn.Server(config).run([listener])

    base = (public_url or _address(host, listener.getsockname()[1])).rstrip("/")
    if host not in _LOOPBACK and not base.startswith("https:"):
        warnings.append("the page is served as plain HTTP. Outside a network that you trust, put HTTPS in front of it")
    if plan and host in _LOOPBACK and not public_url:
        warnings.append("only this machine can open the link. docs/prolific.md shows how to put HTTPS in front")
    own = {name: f"{base}/a/{token}" for name, token in tokens.items()}
    page: dict[str, Any] = {"study": found.id, "links": own, "warnings": warnings}
    if plan:
        page |= {"link": f"{base}/s/{links.crowd_token}?{QUERY}", "quota": plan.effort.quota}
        page |= {"participants": plan.participants, "estimate": asdict(plan.effort)}
    return page, serve


def _make_app(links: Links, named: NamedAssigner, crowd: CrowdAssigner | None) -> ASGIApp:
    """The handlers are coroutines that never await the store, so they reach it one at a time."""
    app = FastAPI(openapi_url=None)
    language, words = named.study.language, named.words
    index = (PAGE_FILES / "index.html").read_text(encoding="utf-8").replace('lang="en"', f'lang="{language}"')

    def release_old_holds() -> None:
        named.release_old_holds()
        if crowd:
            crowd.release_old_holds()

    def annotator(token: str) -> str:
        if (name := links.holder(token)) is None:
            raise HTTPException(404)
        release_old_holds()
        return name

    def visit(token: str, request: Request, secret: str) -> tuple[CrowdAssigner, Visitor]:
        if crowd is None or not hmac.compare_digest(links.crowd_token.encode(), token.encode()):
            raise HTTPException(404)
        if (visitor := Visitor.from_query(request.query_params, secret)) is None:
            raise InputError(words["noId"])
        if not secret:
            raise InputError(words["noCookie"])
        release_old_holds()
        return crowd, visitor

    def refuse(request: Request, sentence: str, status: int) -> Response:
        if request.url.path.endswith("/state"):
            return JSONResponse({"detail": sentence}, status)
        page = (PAGE_FILES / "message.html").read_text(encoding="utf-8")
        return HTMLResponse(page.format(language=language, title=words["title"], text=html.escape(sentence)), status)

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
        if name == "words.js":
            return Response(f"export const words = {json.dumps(words)};", media_type="text/javascript")
        if name not in _ASSETS:
            raise HTTPException(404)
        return Response((PAGE_FILES / name).read_bytes(), media_type=_ASSETS[name])

    @app.get("/a/{token}")
    async def page(token: str) -> Response:
        annotator(token)
        return HTMLResponse(index)

    @app.get("/a/{token}/state")
    async def state(token: str) -> Response:
        return JSONResponse(named.state(annotator(token)))

    @app.post("/a/{token}/state")
    async def act(token: str, body: Act) -> Response:
        return JSONResponse(named.act(annotator(token), body))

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
        assigner, visitor = visit(token, request, request.cookies.get(_COOKIE, ""))
        return JSONResponse(assigner.state(visitor))

    @app.post("/s/{token}/state")
    async def crowd_act(token: str, request: Request, body: Act) -> Response:
        assigner, visitor = visit(token, request, request.cookies.get(_COOKIE, ""))
        return JSONResponse(assigner.act(visitor, body))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        """A large request is refused before it is read."""
        size = dict(scope["headers"]).get(b"content-length", b"")
        is_too_long = scope.get("method") == "POST" and not (size.isdigit() and int(size) <= _MOST_BYTES)
        await (JSONResponse({"detail": "The answer is too long."}, 413) if is_too_long else app)(scope, receive, send)

    return guarded


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}. Choose another --port") from error


def _address(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
