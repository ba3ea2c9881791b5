"""Calls to Flickr's REST API, with the key, the hourly budget, timeouts and retries."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar

import flickrapi
import requests
import tenacity

from aspects_db.errors import AspectsDbError, BadInput
from aspects_db.network import TRUST_ADVICE, web_session
from aspects_db.pipeline.sources.flickr.budget import Budget
from aspects_db.workspace import Workspace

log = logging.getLogger(__name__)
logging.getLogger("flickrapi.core").setLevel(logging.WARNING)  # it logs every call at INFO

T = TypeVar("T")
Reply = dict[str, Any]

FLICKR_URL = "https://api.flickr.com/services/rest/"
ATTEMPTS = 11
BACK_OFF = tenacity.wait_exponential(multiplier=0.1, max=30)  # 81 s in all
TIMEOUTS = (10, 30)  # seconds to connect, and between bytes

_LONGEST_RETRY_AFTER = 300
_UNAVAILABLE = {0, 10, 105, 106, 201}
_NOT_AUTHORISED = {96, 97, 98, 99, 100}


class Refusal(AspectsDbError):
    """A `stat: fail` reply. What a code under 100 means depends on the method."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"Flickr answered with error {self.code} ({self.message})"


class KeyRefused(BadInput):
    """No call can succeed with this key."""


class Garbled(Exception):
    """HTTP 200 with something other than the reply that was asked for."""


def is_transient(error: BaseException) -> bool:
    match error:
        case Refusal():
            return error.code in _UNAVAILABLE
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return status in (408, 429) or status >= 500
    return isinstance(error, Garbled | requests.RequestException)


class Client:
    """For one thread, as a context manager."""

    def __init__(self, workspace: Workspace, *, attempts: int = ATTEMPTS) -> None:
        self.url = _checked_url(workspace.setting("FLICKR_API_URL") or FLICKR_URL)
        self.calls = 0
        self.clock_lead = 0.0  # seconds by which our clock was ahead of Flickr's at the last reply
        self._key = _required_key(workspace)
        self._attempts = attempts
        self._budget = Budget(workspace)
        self._session = web_session()
        self._session.hooks["response"].append(self._inspect)
        secret = workspace.setting("FLICKR_API_SECRET") or ""
        self._api = flickrapi.FlickrAPI(
            self._key, secret, format="json", store_token=False, timeout=TIMEOUTS
        )
        self._api.REST_URL = self.url
        self._api.flickr_oauth.session = self._session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._session.close()

    def call(self, method: str, read: Callable[[Reply], T], **arguments: str | int) -> T:
        """What `read` makes of the method's reply. It may raise Garbled to have it asked again.

        A refusal that is neither transient nor about the key is raised as `Refusal`.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_transient),
            stop=tenacity.stop_after_attempt(self._attempts),
            wait=_wait,
            before_sleep=_announce,
        )
        try:
            return retrying(lambda: read(self._ask(method, arguments)))
        except tenacity.RetryError as error:
            raise AspectsDbError(
                f"Flickr failed {self._attempts} times in a row; the last time, "
                f"{_describe(error.last_attempt.exception())}. Check the network and "
                "FLICKR_API_URL, then run the command again. Progress is kept."
            ) from None
        except requests.HTTPError as error:
            raise BadInput(
                f"Flickr's API is not open to us at that address: {_describe(error)}. "
                "Check FLICKR_API_URL and FLICKR_API_KEY, and any proxy."
            ) from None

    def _ask(self, method: str, arguments: dict[str, str | int]) -> Reply:
        self._budget.spend()
        self.calls += 1
        body = self._api.do_flickr_call(method, **arguments)
        try:
            reply: Reply = json.loads(body)
            if reply["stat"] == "ok":
                return reply
            code = int(reply["code"])
        except (ValueError, KeyError, TypeError):
            raise Garbled("its reply was not the API's JSON") from None
        if code in _NOT_AUTHORISED:
            raise KeyRefused(
                f"Flickr refused the API key (error {code}): it is wrong, expired or disabled, or "
                "its secret is. Check FLICKR_API_KEY and FLICKR_API_SECRET, then run the command "
                "again. Progress is kept."
            )
        raise Refusal(code, str(reply.get("message", "no message")).replace(self._key, "the key"))

    def _inspect(self, response: requests.Response, **options: object) -> None:
        """flickrapi would lose the status and headers, and log the body."""
        with suppress(ValueError):
            sent = parsedate_to_datetime(response.headers.get("Date", ""))
            self.clock_lead = time.time() - sent.timestamp()
        if response.status_code != 200 and not response.is_redirect:
            response.close()
            raise requests.HTTPError(response=response)


def _required_key(workspace: Workspace) -> str:
    if key := workspace.setting("FLICKR_API_KEY"):
        return key
    raise BadInput(
        "FLICKR_API_KEY is not set. Get a key at https://www.flickr.com/services/apps/create/ "
        "(new keys need a Flickr Pro account), and set FLICKR_API_KEY and FLICKR_API_SECRET in "
        f"the environment or in {workspace.root / '.env'}. Without a key, `aspects-db import` "
        "takes photos from YFCC100M or a table, and `aspects-db sandbox` is a local Flickr to try."
    )


def _checked_url(url: str) -> str:
    if url.lower().startswith(("http://", "https://")):
        with suppress(requests.RequestException):
            requests.Request("POST", url).prepare()
            return url
    raise BadInput(f"FLICKR_API_URL is not an http(s) address. Unset it to use {FLICKR_URL}")


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = ""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        asked = error.response.headers.get("Retry-After", "")
    return max(BACK_OFF(state), min(int(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0)


def _announce(state: tenacity.RetryCallState) -> None:
    if state.outcome and state.upcoming_sleep >= 3:
        failure = _describe(state.outcome.exception())
        log.info(f"Flickr failed: {failure}. Trying again in {state.upcoming_sleep:.0f} s.")


def _describe(error: BaseException | None) -> str:
    """In our own words, since those of requests quote the address, which may hold a secret."""
    match error:
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return f"it answered HTTP {status}"
        case requests.Timeout():
            return "it did not answer in time"
        case requests.RequestException() if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return f"a certificate was not trusted ({TRUST_ADVICE})"
        case requests.exceptions.ProxyError() | requests.exceptions.InvalidURL():
            return "the proxy failed"
        case requests.RequestException():
            return f"the connection failed ({type(error).__name__})"
        case Refusal():
            return f"it answered with error {error.code} ({error.message})"
    return str(error)
