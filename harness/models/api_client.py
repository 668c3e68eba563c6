"""One request through the `openai` package, with a deadline for the whole reply and a limit on its size."""

import json
import os
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from harness.core.errors import NoConnectionError, RequestError, TimedOutError, UnavailableError, brief, perhaps_billed
from harness.core.secrets import Redactor
from harness.models.names import Route

LARGEST_REPLY = 8 * 2**20
_CONNECT_SECONDS = 10.0
_trusted_certificates = cache(httpx2.create_ssl_context)


class _Call(NamedTuple):
    url: str
    body: bytes
    timeout: float
    outcome: queue.SimpleQueue[httpx2.Response | Exception]


class Client:
    """Sends only its route's key. OpenAI's organisation, project and custom headers go only where its key does."""

    def __init__(self, route: Route, redact: Redactor) -> None:
        self._redact, self._url = redact, urlsplit(route.url)._replace(query="", fragment="").geturl().rstrip("/")
        self._headers: dict[str, Any] = {"Authorization": f"Bearer {route.key}" if route.key else openai.omit}
        if not route.takes_openais_variables:
            custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            names = ("OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in custom))
            self._headers = dict.fromkeys(names, openai.omit) | self._headers
        self._route = route
        self._idle: queue.SimpleQueue[queue.SimpleQueue[_Call | None]] = queue.SimpleQueue()
        """The inboxes of the threads that have nothing to send."""

    def _sdk(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self._url,
            default_query=dict(parse_qsl(urlsplit(self._route.url).query)),
            api_key=self._route.key or "none",  # Without one, the SDK would take OpenAI's from the environment.
            max_retries=0,
            http_client=openai.DefaultHttpxClient(verify=_trusted_certificates(), event_hooks={"response": [_bound]}),
        )

    def post(self, path: str, body: Mapping[str, Any], timeout: float) -> httpx2.Response:
        """The SDK's timeout starts anew with every byte, so a thread that can be left behind sends the request."""
        try:
            inbox = self._idle.get_nowait()
        except queue.Empty:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=(self._sdk(), inbox), daemon=True).start()
        inbox.put(call := _Call(self._url + path, json.dumps(body).encode(), timeout, queue.SimpleQueue()))
        try:
            result = call.outcome.get(timeout=timeout)
        except queue.Empty:
            result = _timed_out(timeout)
        if isinstance(result, Exception):
            raise result from None  # The library's errors can quote a key, so --debug must not print them as a cause.
        return result

    def _serve(self, sdk: openai.OpenAI, inbox: queue.SimpleQueue[_Call | None]) -> None:
        """Each thread has an SDK client to itself, because a shared one checks all its connections on every request."""
        while call := inbox.get():
            limits = httpx2.Timeout(call.timeout, connect=min(_CONNECT_SECONDS, call.timeout * 0.9))
            options: openai.RequestOptions = {"headers": self._headers, "timeout": limits}
            result: httpx2.Response | Exception
            try:
                result = sdk.post(call.url, content=call.body, cast_to=httpx2.Response, options=options)
            except openai.APIStatusError as error:
                result = error.response
            except openai.APIConnectionError as error:
                result = self._explained(error.__cause__ or error, call.timeout)
            except Exception as error:
                result = error
            self._idle.put(inbox)
            call.outcome.put(result)
        sdk.close()

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().put(None)

    def live_models(self) -> list[str]:
        """The newest first, without those whose shutdown is announced. It is empty if the server lists none."""
        try:
            models = self._sdk().models.list(extra_headers=self._headers, timeout=_CONNECT_SECONDS).data
            models.sort(key=lambda model: model.created or 0, reverse=True)
            return [str(model.id) for model in models if not model.shutdown_date]
        except (openai.OpenAIError, RequestError, ValueError, AttributeError, TypeError):
            return []

    def _explained(self, cause: BaseException, timeout: float) -> RequestError:
        said = self._redact(str(cause)) or brief(cause)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return NoConnectionError(f"no connection to {self._route.endpoint}: {said}")
        if isinstance(cause, httpx2.TimeoutException):
            return _timed_out(timeout)
        return perhaps_billed(UnavailableError(f"the connection broke off: {said}"))


def _bound(response: httpx2.Response) -> None:
    """The SDK would read a reply of any size, for any length of time."""
    chunks, timeout = response.iter_bytes(), response.request.extensions["timeout"]["read"]

    def bounded() -> Iterator[bytes]:
        size, deadline = 0, time.monotonic() + timeout
        for chunk in chunks:
            size += len(chunk)
            if size > LARGEST_REPLY:
                message = f"the reply is larger than the limit of {LARGEST_REPLY // 2**20} MB, and was dropped"
                raise perhaps_billed(RequestError(message, retry=False))
            if time.monotonic() > deadline:
                raise _timed_out(timeout)
            yield chunk

    response.iter_bytes = bounded  # type: ignore[method-assign, assignment]


def _timed_out(timeout: float) -> TimedOutError:
    return TimedOutError(f"no whole reply within {timeout:g} s (raise it with --set timeout=SECONDS)")
