"""The agent that sends one HTTP request for each piece of work."""

import json
import os
import time
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from msgspec.structs import replace

from ledger.agents.endpoints import Body, Dialect, prices
from ledger.agents.endpoints.address import address_of
from ledger.agents.endpoints.batches import HOUR_MARK, SERVICES, BatchService, RemoteBatch, ServiceFailed, is_queue_full
from ledger.agents.endpoints.responses import NoResponse, PromptCuts, Response, ResponseOutcome, about_limit, judge
from ledger.agents.failures import excerpt, of_error, shorten
from ledger.agents.protocol import AgentChoice, EndpointOptions, Outcome, PriceQuote, Request
from ledger.core.pacing import Ceiling
from ledger.core.state import OWN
from ledger.errors import SwarmError
from ledger.events import BatchPlanned, Failure
from ledger.seal import encode
from ledger.text.credentials import MARK, SHORTEST, longest_first, scrub, without_credentials
from ledger.text.encoding import as_printed
from ledger.usage import Usage
from ledger.version import VERSION

if TYPE_CHECKING:
    from ledger.agents.endpoints.client import Form, HttpClient

T = TypeVar("T")

_BATCH_SECONDS, _TRANSFER_SECONDS, _MOST_RESULTS = 120.0, 3600.0, 4 << 30
"""The longest that a batch service may take to answer, and to take or give a batch; and the bytes of its results."""
_MAY_MEAN_A_FIELD = (400, 422, 501)
_LONGEST_MODEL_NAME = 200
_LONGER_THAN_A_WORD = 20
_LOWEST_LIMIT, _LOWEST_KEPT = 256, 1024
"""Tokens. A refused limit on a reply is lowered as far as the first, and later requests get at least the second."""
_TAKEN_BY_ALL = 4096
_NEVER_SENT = 0
_NOT_BILLED = (_NEVER_SENT, 500, 501, 503, 529)
"""Statuses that cost nothing, besides 3xx and 4xx. After a gateway's 502 or 504 the model may have gone on writing."""


class EndpointAgent:
    """It reads the environment when it is made, and opens no connection until it is asked.

    What it learns of its server is changed only on the client's event loop, and so needs no lock.
    """

    def __init__(self, choice: AgentChoice, dialect: Dialect) -> None:
        if choice.model is None:
            raise SwarmError(f"The agent {choice.name} needs --model, by the name that the server knows it.")
        self.choice, self._model, self._dialect = choice, choice.model, dialect
        self._options = choice.endpoint or EndpointOptions()
        self._address = address = address_of(dialect, self._options.base_url, self._options.key_env, os.environ)
        self._given = {name: json.loads(value) for name, value in self._options.params}
        self._given |= dialect.thinking(choice.thinking, choice.model, self._given) if choice.thinking else {}
        self._parameters = dialect.parameters(address.host, self._given)
        private = [address.key, *address.private]
        shown = {name: without_credentials(value, name, private) for name, value in self._parameters.items()}
        self._secrets = longest_first({one for one in private if len(one) >= SHORTEST and one not in self._model})
        """The key and the private parts of the address, which are removed from a failed response."""
        self._keys = [one for one in self._secrets if one == address.key or len(one) >= _LONGER_THAN_A_WORD]
        """Those that are removed from a good reply too, whose own words must stay as they are."""
        listed = (scrub(f"{name}={encode(value).decode()}", self._keys) for name, value in shown.items())
        self._arguments = ("POST", scrub(address.shown, self._keys), *listed)
        self._takes_schema: bool | None = None
        """Whether the server takes a schema, and below the marks for its cache. None until it has shown that."""
        self._takes_mark: bool | None = None
        self._mark, self._named = dialect.cache_mark(choice.model), choice.model
        self._cuts, self._stopped = PromptCuts(), False
        usual = dialect.parameters(address.host, {"max_tokens": 1})
        self._limit_field = next(name for name in (*self._parameters, *usual) if name in dialect.LIMIT_FIELDS)
        self._longest: int | None = None
        """The limit that the server took, once it has refused a higher one of ours."""

    @cached_property
    def _tariff(self) -> prices.Tariff | None:
        """Of the requests that it is to send."""
        return self._batch_tariff if self.choice.batch else self._usual_tariff

    @cached_property
    def _batch_tariff(self) -> prices.Tariff | None:
        return self._usual_tariff and self._usual_tariff.in_batch(self._caches_for_an_hour)

    @property
    def _caches_for_an_hour(self) -> bool:
        """In a batch, which outlasts the usual five minutes."""
        return self.choice.name == "anthropic"

    @property
    def given_price(self) -> tuple[float, float] | None:
        return (price[0], price[1]) if (price := self._options.price) else None

    @cached_property
    def _usual_tariff(self) -> prices.Tariff | None:
        if self._options.price:
            return prices.given(self._options.price)
        return prices.listed(self._model, self._address.url, self.choice.name)

    @property
    def reports_cost(self) -> bool:
        return self._tariff is not None

    def check(self, request: Request) -> None:
        if request.tools:
            raise SwarmError(
                f"The agent {self.choice.name} has no tools, and this work needs {', '.join(request.tools)}. "
                "Use an agent program, such as claude, pi or codex."
            )

    def require(self) -> None:
        if self._address.needs_key and not self._address.key:
            other = "name another with --key-env" if self._options.base_url else "give your own server's --base-url"
            needs = f"The agent {self.choice.name} needs {self._address.key_variable}"
            raise SwarmError(f"{needs}. Set it to your key, or {other}.")
        _ = self._client

    def arguments(self, request: Request) -> tuple[str, ...]:
        """The address, then each parameter as NAME=JSON."""
        return self._arguments

    @cached_property
    def _limit(self) -> int | None:
        """The most tokens of a reply, if the user set a limit."""
        limits = (self._given.get(name) for name in self._dialect.LIMIT_FIELDS)
        return next((limit for limit in limits if type(limit) is int and limit > 0), None)

    @cached_property
    def _tier(self) -> str | None:
        """The service tier that the parameters ask for."""
        tier = "fast" if self._parameters.get("speed") == "fast" else self._parameters.get("service_tier")
        return tier if isinstance(tier, str) else None

    def quote(self, request: Request) -> PriceQuote:
        output = request.reply_tokens or prices.FREE_REPLY_TOKENS
        prompt = prices.prompt_tokens(_size(request), len(request.images))
        usual = Usage(prompt, min(output, self._limit or output))
        if (tariff := self._tariff) is None:
            return PriceQuote(usual, None, None)
        return PriceQuote(usual, tariff.cost(usual, self._tier), f"{self._model} at {tariff}")

    def ceiling(self, request: Request) -> Ceiling | None:
        if self._tariff is None:
            return None
        size = _size(request) + sum(len(value) for _, value in self._options.params)
        tokens = prices.most_prompt_tokens(size, len(request.images))
        each_in, each_out = self._tariff.dearest(tokens, self._tier)
        expected = request.reply_tokens or prices.FREE_REPLY_TOKENS
        return Ceiling(tokens * each_in, each_out, self._limit, expected, self._longest)

    def markup(self, usage: Usage, cost_usd: float) -> float:
        ours = self._tariff.most(usage, self._tier) if self._tariff else 0
        return cost_usd / ours if ours else 1

    @cached_property
    def _client(self) -> "HttpClient":
        from ledger.agents.endpoints.client import HttpClient

        signed = self._dialect.headers(self._address.key_variable, self._address.key)
        return HttpClient(self._address.url, {"User-Agent": f"swarm-ledger/{VERSION}"} | signed)

    def stop(self) -> None:
        self._stopped = True
        if "_client" in vars(self):
            self._client.stop()

    def ask(self, request: Request) -> Outcome:
        return self.submit(request).result()

    def submit(self, request: Request) -> Future[Outcome]:
        self.check(request)
        client = self._client
        if self._stopped:
            client.stop()
        return client.submit(self._ask(request))

    async def _ask(self, request: Request) -> Outcome:
        """If the server refuses the request, leave out the marks for its cache and the schema in turn."""
        began, note, refusal = time.monotonic(), "", ""
        schema = None if self._takes_schema is False else self._schema_value(request)
        mark = {} if self._takes_mark is False else self._mark
        messages = partial(self._dialect.messages, request)
        marks = bool(mark) and (self._takes_mark or messages(mark) != messages({}))
        schemas = [schema, None] if schema and not self._takes_schema else [schema]
        for held, used in product(schemas, [mark, {}] if marks and not self._takes_mark else [mark]):
            status, raw, judged = await self._send(request, held, used)
            if not _is_refusal(status, judged):
                break
            refusal = judged.message.strip()
        if judged.reply and schema and self._takes_schema is None:
            self._takes_schema = held is not None
            note += "" if held else f"The server refused the schema, so it is asked without one. {refusal} "
        if judged.reply and marks and self._takes_mark is None:
            self._takes_mark = bool(used)
            note += "" if used else "The server refused the marks for its prompt cache, so it is asked without."
        if judged.reply and judged.reply.model and judged.reply.model != self._named:  # A deployment may have any name.
            self._mark, self._named = self._mark or self._dialect.cache_mark(judged.reply.model), judged.reply.model
        outcome = self._outcome(raw, judged, self._cost(judged, status, self._usual_tariff), note)
        return replace(outcome, elapsed_ms=round((time.monotonic() - began) * 1000), used_schema=held is not None)

    def _outcome(self, raw: bytes, judged: ResponseOutcome, cost: float | None, note: str = "") -> Outcome:
        reply, words, usage = judged.reply, f"{judged.message} {note}".strip(), judged.usage
        return Outcome(
            elapsed_ms=0,
            raw=excerpt(raw, self._secrets) if judged.failure else raw,
            text=self._excerpt(judged.text) if judged.failure else judged.text,
            tokens=usage.input + usage.output if usage else None,
            usage=usage,
            cost_usd=cost,
            model=reply.model[:_LONGEST_MODEL_NAME] if reply and reply.model else None,
            failure=judged.failure,
            message=words and shorten(self._excerpt(words)),
            retry_after=judged.retry_after,
        )

    def _excerpt(self, text: str) -> str:
        return as_printed(excerpt(text.encode("utf-8", "replace"), self._secrets))

    def _schema_value(self, request: Request) -> Body | None:
        """The schema as it is sent, with a --param's other keys of that field. None if a --param takes its place."""
        if request.schema is None:
            return None
        ours, theirs = self._dialect.schema_value(request.schema), self._parameters.get(self._dialect.SCHEMA_FIELD, {})
        return ours | theirs if isinstance(theirs, dict) and ours.keys().isdisjoint(theirs) else None

    def _body(self, request: Request, held: Body | None, mark: Body) -> tuple[Body, int | None]:
        """A request's body without its limit on the reply, and that limit."""
        given = {"model": self._model, **self._dialect.messages(request, mark), **self._parameters}
        limit = request.reply_limit or next((given[name] for name in self._dialect.LIMIT_FIELDS if name in given), None)
        body = {name: value for name, value in given.items() if value is not None}
        body = {name: value for name, value in body.items() if name not in self._dialect.LIMIT_FIELDS}
        if held:
            body[self._dialect.SCHEMA_FIELD] = held
        return body, limit

    async def _send(self, request: Request, held: Body | None, mark: Body) -> tuple[int | None, bytes, ResponseOutcome]:
        """If the server refuses our limit on the reply, try its other name or a lower one, and keep what works."""
        body, limit = self._body(request, held, mark)
        asked = request if held else replace(request, schema=None)
        if limit is None:
            return await self._post(body, asked)
        field, limit = first = self._limit_field, min(limit, self._longest or limit)
        others = [name for name in self._dialect.LIMIT_FIELDS if name != field]
        while True:
            status, raw, judged = await self._post(body | {field: limit}, asked)
            wrong = about_limit(judged.message, field, limit) if _is_refusal(status, judged) else None
            if wrong == "name" and others and not self._limit:
                field = others.pop()
            elif wrong == "size" and limit > _LOWEST_LIMIT and not self._limit:
                limit = 1 << (limit - 1).bit_length() - 1  # The power of two below it.
            else:
                break
        if wrong == "name" and others:
            give = "--max-tokens N" if others[0] == "max_tokens" else f"--param {others[0]}=N"
            judged = replace(judged, failure="model", message=f"{judged.message} Give the limit as {give} instead.")
        elif wrong == "name":
            told = "It takes no limit on a reply, which --max-tokens and --max-cost need."
            judged = replace(judged, failure="model", message=f"{judged.message} {told}")
        elif wrong == "size" and self._limit:
            judged = replace(judged, failure="model", message=f"{judged.message} Give a lower --max-tokens.")
        elif not wrong and (judged.reply or _is_refusal(status, judged)) and (field, limit) != first:
            self._limit_field = field
            self._longest = max(limit, _LOWEST_KEPT) if limit < first[1] else self._longest
        return status, raw, judged

    async def _post(self, body: Body, request: Request) -> tuple[int | None, bytes, ResponseOutcome]:
        """The status, if a response came; its body; and what it means."""
        try:
            response = await self._client.request("POST", encode(body), request.timeout)
        except NoResponse as none:
            where = f"{self._address.shown}: " if none.failure in ("outage", "missing") else ""
            return (
                None if none.sent else _NEVER_SENT,
                b"",
                ResponseOutcome(failure=none.failure, message=f"{where}{none}"),
            )
        return self._judged(response, request)

    def _judged(self, response: Response, request: Request) -> tuple[int, bytes, ResponseOutcome]:
        for secret in self._keys:  # A server may echo it.
            response = replace(response, body=response.body.replace(secret.encode(), MARK.encode()))
        return response.status, response.body, judge(response, request, self._dialect, self._address, self._cuts)

    def _cost(self, judged: ResponseOutcome, status: int | None, tariff: prices.Tariff | None) -> float | None:
        """What the server states, or else its tokens at our price. None where it may have billed, and does not say."""
        if judged.cost_usd is not None or tariff is None:
            return judged.cost_usd
        if judged.usage:
            return tariff.cost(judged.usage, judged.tier or self._tier)
        return 0.0 if status is not None and (status in _NOT_BILLED or 300 <= status < 500) else None

    # The same requests, in batches.

    @property
    def address(self) -> str:
        """As it goes on record."""
        return self._arguments[1]

    def sent(self, plan: BatchPlanned) -> bool:
        """Whether the batch is of this model and server. A ledger's word never decides where the key goes."""
        return (plan.agent, plan.model, plan.address) == (self.choice.name, self._model, self.address)

    @cached_property
    def batches(self) -> BatchService:
        return SERVICES[self.choice.name](self._call)

    def run(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a call of `batches`."""
        return self._client.submit(work)

    def require_batches(self) -> None:
        """Raise SwarmError if the server answers as no batch service does. Any other trouble is left to the pass."""
        try:
            self.run(self.batches.newest()).result()
        except ServiceFailed as failed:
            if failed.status in (200, 400):
                self.stop()
                raise self.without_batches(failed) from None

    def without_batches(self, failed: ServiceFailed) -> SwarmError:
        server = urlsplit(self.address).netloc
        return SwarmError(f"The server at {server} has no batches. Give --no-batch in place of --batch. {failed}")

    async def _call(self, method: str, route: str, body: "bytes | Form | None", query: Mapping[str, str]) -> bytes:
        path = urlsplit(self._address.url).path.removesuffix(self._dialect.PATH) + route
        seconds = _TRANSFER_SECONDS if body or route.endswith(("/content", "/results")) else _BATCH_SECONDS
        try:
            got = await self._client.request(method, body, seconds, path=path, query=query, most=_MOST_RESULTS)
        except NoResponse as none:
            raise ServiceFailed(f"{method} {route}: {none}", none.failure, None, none.sent) from None
        if (status := got.status) < 300:
            return got.body
        judged = self._judged(got, Request(prompt=""))[2]
        words = f"HTTP {status}." if status == 404 else shorten(self._excerpt(judged.message))
        is_unsure = status == 408 or (status >= 500 and status != 501)
        failure = judged.failure or "error"
        raise ServiceFailed(f"{method} {route}: {words}", failure, status, is_unsure, judged.retry_after or 0)

    def batch_body(self, request: Request) -> tuple[Body, bool]:
        """The request as a batch holds it, and whether it has a schema."""
        held = None if self._takes_schema is False else self._schema_value(request)
        mark = HOUR_MARK if self._caches_for_an_hour else self._mark
        body, limit = self._body(request, held, {} if self._takes_mark is False else mark)
        return body | ({self._limit_field: min(limit, self._longest or limit)} if limit else {}), held is not None

    def unserved(self, failure: Failure, message: str) -> Outcome:
        """Of a request that no model saw, and so is not billed."""
        cost = 0.0 if self._usual_tariff else None
        return Outcome(elapsed_ms=0, cost_usd=cost, failure=failure, message=shorten(self._excerpt(message)))

    def from_batch(self, line: bytes | None, batch: RemoteBatch, request: Request) -> Outcome:
        """What a request's line in the results means, or its lack of one. `request.schema` is the one that was sent."""
        result = batch.ending if line is None else self.batches.result(line)
        if result == "expired":
            return self.unserved("timeout", "Its batch expired before its turn came.")
        if result == "cancelled":
            return self.unserved("interrupted", "Its batch was cancelled before its turn came.")
        if result == "failed":
            failure = "rate-limit" if is_queue_full(batch.problem) else of_error(batch.problem).failure
            failure = "outage" if failure in OWN else failure  # It is no unit's doing, and takes no unit's chance.
            return self.unserved(failure, f"Its batch failed: {batch.problem or 'no reason is given'}")
        if not isinstance(result, Response):
            return Outcome(elapsed_ms=0, failure="error", message="The results of its batch have no line for it.")
        status, raw, judged = self._judged(result, request)
        if _is_refusal(status, judged):
            self._learn(judged.message, request)
        cost, usual = (self._cost(judged, status, tariff) for tariff in (self._batch_tariff, self._usual_tariff))
        saved = round(max(usual - cost, 0), 12) if usual and cost else None
        return replace(self._outcome(raw, judged, cost), used_schema=request.schema is not None, saved_usd=saved)

    def _learn(self, refusal: str, request: Request) -> None:
        """A batch cannot try a request in other forms, so the second chance leaves out what was refused."""
        words, limit = refusal.lower(), self._body(request, None, {})[1]
        if self._dialect.SCHEMA_FIELD in words or "schema" in words or "structured output" in words:
            self._takes_schema = False
        if "cache" in words:
            self._takes_mark = False
        wrong = about_limit(refusal, self._limit_field, limit) if limit and not self._limit else None
        if wrong == "name":
            self._limit_field = self._dialect.LIMIT_FIELDS[-1]
        elif wrong == "size" and limit:
            self._longest = min(max(limit // 2, _LOWEST_KEPT), _TAKEN_BY_ALL)


def _is_refusal(status: int | None, judged: ResponseOutcome) -> bool:
    """Whether a field of the request may be at fault, and nothing was billed."""
    return status in _MAY_MEAN_A_FIELD and judged.failure == "error" and not (judged.usage or judged.cost_usd)


def _size(request: Request) -> int:
    return len(encode((request.system, request.prompt, request.schema)))
