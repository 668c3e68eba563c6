"""One HTTP exchange through OpenAI's SDK, with a deadline for the whole reply and a limit on its size."""

import queue
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

import httpx2
import openai

from harness.core.errors import NoConnectionError, RequestError, TimedOutError, UnavailableError
from harness.core.records import Reply
from harness.core.secrets import Redactor
from harness.models.api_replies import Complaint, read_response

LARGEST_REPLY = 8 * 2**20
_CONNECT_SECONDS = 10.0
_TOO_LARGE = f"the reply is larger than the limit of {LARGEST_REPLY // 2**20} MB, and was dropped"


class _TooLargeError(Exception):
    pass


class _Bounded(httpx2.SyncByteStream):
    """A body that stops being read once it is too large, or once nobody waits for it."""

    def __init__(self, stream: Any, seconds: float) -> None:
        self._stream, self._deadline = stream, time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            if (size := size + len(chunk)) > LARGEST_REPLY:
                raise _TooLargeError
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the deadline has passed")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class Client:
    def __init__(self, url: str, query: Mapping[str, str], key: str, timeout: float, redact: Redactor) -> None:
        self._timeout, self._redact = timeout, redact
        self._settings: dict[str, Any] = {"api_key": key or "none", "base_url": url, "default_query": query}
        self._certificates = httpx2.create_ssl_context()
        self._of_thread = threading.local()

    @property
    def _sdk(self) -> openai.OpenAI:
        """Each calling thread has its own client: a shared pool checks all its connections on every request."""
        if not hasattr(self._of_thread, "sdk"):
            self._of_thread.sdk = openai.OpenAI(
                **self._settings,
                max_retries=0,  # The executor does the retrying: the SDK's own would repeat a quota error.
                timeout=httpx2.Timeout(self._timeout, connect=min(_CONNECT_SECONDS, self._timeout * 0.9)),
                http_client=openai.DefaultHttpxClient(
                    verify=self._certificates, event_hooks={"response": [self._bound]}
                ),
            )
        sdk: openai.OpenAI = self._of_thread.sdk
        return sdk

    def post(self, path: str, body: Mapping[str, Any]) -> Reply | Complaint:
        """The SDK's timeout starts anew with every byte, so the exchange gets a thread that can be left behind."""
        outcome: queue.SimpleQueue[Reply | Complaint | Exception] = queue.SimpleQueue()
        sdk = self._sdk

        def exchange() -> None:
            try:
                outcome.put(self._exchange(sdk, path, body))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=exchange, daemon=True).start()
        try:
            result = outcome.get(timeout=self._timeout)
        except queue.Empty:
            result = self._timed_out()
        if isinstance(result, Exception):
            raise result from None  # The SDK's errors can quote the key, so --debug must not print them as a cause.
        return result

    def model_names(self) -> list[str]:
        """Empty if the server lists none."""
        try:
            return sorted(model.id for model in self._sdk.models.list().data)
        except Exception:
            return []

    def _bound(self, response: httpx2.Response) -> None:
        response.stream = _Bounded(response.stream, self._timeout)

    def _exchange(self, sdk: openai.OpenAI, path: str, body: Mapping[str, Any]) -> Reply | Complaint | RequestError:
        try:
            response = sdk.post(path, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, _TooLargeError) as error:
            return self._explained(error.__cause__ or error)
        if len(response.content) > LARGEST_REPLY:  # It came compressed.
            return RequestError(_TOO_LARGE, retry=False)
        return read_response(response.status_code, response.content, response.headers)

    def _explained(self, cause: BaseException) -> RequestError:
        said = self._redact(str(cause))
        if isinstance(cause, _TooLargeError):
            return RequestError(_TOO_LARGE, retry=False)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return NoConnectionError(said)
        if isinstance(cause, httpx2.TimeoutException):
            return self._timed_out()
        return UnavailableError(f"the connection broke off: {said}")

    def _timed_out(self) -> TimedOutError:
        return TimedOutError(f"no whole reply within {self._timeout:g} s (raise it with --set timeout=SECONDS)")
