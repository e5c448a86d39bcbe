"""Our addon for mitmproxy, to which nftables leads the agent's connections."""

import asyncio
import json
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from mitmproxy import http
from mitmproxy.flow import Error
from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import commands, layer, layers
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.layers.tls import parse_client_hello

from hermesctl.broker import hosts, logins, meter, settings, swapping
from hermesctl.broker.masking import Mask
from hermesctl.broker.swapping import Key, Refused
from hermesctl.contract import broker

LARGEST_CALL = 32_000_000  # bytes of a request that is read whole: one to a model, or one that is refused
_LARGEST_HEAD = 64_000
_REQUEST_LINE = re.compile(rb"[A-Z]{3,12} ")
_HOST_HEADER = re.compile(rb"(?i)\r\nhost:[ \t]*(\S+)")
_FAULT = "The broker has met a fault of its own."

Hook = Callable[["Addon", Any], Awaitable[None]]


@dataclass
class _Exchange:
    """One request to a host that has a key, and its reply."""

    keys: list[Key] = field(default_factory=list)
    used: list[Key] = field(default_factory=list)
    mask: Mask = field(default_factory=lambda: Mask(()))
    model_key: Key | None = None  # with one, the request is counted
    call: meter.Call | None = None
    renewed: str | None = None  # for a request to the issuer of the login, the placeholder of its refresh token
    is_ours: bool = False  # the reply is a refusal


def _refusing(hook: Hook) -> Hook:
    """Answer a refusal, and kill the flow after a fault. mitmproxy would log the fault and send the request on."""

    @wraps(hook)
    async def guarded(self: "Addon", flow: http.HTTPFlow) -> None:
        try:
            try:
                await hook(self, flow)
            except Refused as refusal:
                _refuse(flow, refusal)
        except Exception as error:
            flow.error = Error(Error.KILLED_MESSAGE)
            if flow.websocket and flow.websocket.messages:
                flow.websocket.messages[-1].drop()
            _log(error)
            hosts.note(flow.request.host, flow.request.port, _FAULT, is_refused=True)

    return guarded


class Addon:
    def __init__(self, instance: str) -> None:
        self._instance = instance

    async def next_layer(self, data: layer.NextLayer) -> None:
        """Choose what becomes of a connection. No other addon does, so after a fault nothing is sent on."""
        try:
            data.layer = await self._layer_for(data.context, data.data_client())
        except Exception as error:
            data.layer = _Closing(data.context)
            _log(error)

    async def _layer_for(self, context: Any, sent: bytes) -> layer.Layer | None:
        if context.client.tls:  # which we have opened
            return layers.HttpLayer(context, HTTPMode.transparent)
        (address, port), declared = context.server.address[:2], settings.read(self._instance).declared
        is_tls, is_http = starts_like_tls_record(sent), bool(_REQUEST_LINE.match(sent))
        hello = parse_client_hello(sent) if is_tls else None
        is_partial = not hello if is_tls else b"\r\n\r\n" not in sent if is_http else sent in (b"\x16", b"\x16\x03")
        if is_partial:
            return None if len(sent) < _LARGEST_HEAD else _Closing(context)
        name = hello.sni if hello else _host_in(sent) if is_http else None
        name = name and name.lower().removesuffix(".")
        host = name or address
        if (is_tls or is_http) and any(each.is_at(host, port, is_tls=is_tls) for each in declared.bindings):
            context.server.address = (host, port)  # whichever address the caller has dialled
            hosts.note(host, port, "opened")
            if not is_tls:
                return layers.HttpLayer(context, HTTPMode.transparent)
            opened = layers.ServerTLSLayer(context)
            opened.child_layer = layers.ClientTLSLayer(context)
            return opened
        if declared.allow is not None:
            claimed = host if is_tls or is_http else None  # one address may serve the sites of many owners
            if not (target := await asyncio.to_thread(hosts.allowed_target, declared.allow, claimed, address, port)):
                hosts.note(host, port, reason := "hermes_egress.allow does not name it.", is_refused=True)
                return _Closing(context, f"hermes_broker: {reason}\n" if is_http else "")
            address, context.server.address = "", (target, port)
        hosts.note(host, port, f"tunnelled to {address}" if address not in ("", host) else "tunnelled")
        return layers.TCPLayer(context, ignore=True)

    def tls_failed_client(self, data: Any) -> None:
        if "trust" in str(data.conn.error):
            host, port = data.context.server.address
            reason = "A program does not trust the broker's CA. If it cannot, list the key in hermes_broker.except."
            hosts.note(host, port, reason, is_refused=True)

    @_refusing
    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        flow.metadata[__name__] = exchange = _Exchange()
        request, known = flow.request, settings.read(self._instance)
        claimed = [*request.headers.get_all("host"), *filter(None, [request.authority])]
        if any(_name_in(each) != request.host for each in claimed):  # one server may serve the names of many owners
            raise Refused("The request names another host than its connection does.")
        place = request.host, request.port
        bindings = [each for each in known.declared.bindings if each.is_at(*place, is_tls=request.scheme == "https")]
        if not bindings:  # the settings have changed since the connection was opened
            raise Refused("The broker has no key for this host.")
        exchange.keys = [key for binding in bindings for key in _keys_of(binding, known.keys)]
        method = request.data.method.decode()  # `request.method` is in capitals, whatever was sent
        ours = swapping.Request(method, request.path, list(request.headers.items(multi=True)))
        swapping.swap(ours, exchange.keys)
        exchange.used, exchange.mask = ours.used, Mask([*(key.value for key in exchange.keys), *ours.encoded])
        only_reads = ours.method in ("GET", "HEAD") and "upgrade" not in request.headers
        if not only_reads and (paid := [key for key in ours.used if key.binding.kind == "model"]):
            if len(paid) > 1:
                raise Refused("The request has the keys of two models.")
            if ours.method == "POST" and meter.is_counted(ours.path):
                exchange.model_key = paid[0]
            else:
                meter.admit_uncounted(paid[0], known.declared.models, ours.path)
        if ours.path == logins.PATH and any(each.kind == "issuer" for each in bindings):
            exchange.renewed = ""
        request.stream = not exchange.model_key and exchange.renewed is None
        if not (request.stream or _is_small(request)):
            raise Refused(f"A call to a model must have a Content-Length of at most {LARGEST_CALL} bytes.")
        request.path = ours.target
        request.headers.fields = tuple(
            (name.encode(), value.encode(errors="surrogateescape")) for name, value in ours.headers
        )
        request.headers["Accept-Encoding"] = "identity"  # a compressed reply cannot be masked

    @_refusing
    async def request(self, flow: http.HTTPFlow) -> None:
        exchange, request = _exchange_of(flow), flow.request
        if exchange.is_ours:
            return
        if exchange.model_key:
            exchange.call = await asyncio.to_thread(
                meter.admit,
                exchange.model_key,
                settings.read(self._instance).declared.models,
                request.path.partition("?")[0],
                request.raw_content,
                is_capped=self._instance == settings.LIVE,  # the owner must be able to prove a new key at the cap
            )
            if exchange.call.body is not request.raw_content:
                request.content = exchange.call.body
        elif exchange.renewed is not None:
            request.content, exchange.renewed = logins.in_a_renewal(request.content)

    @_refusing
    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        exchange, response = _exchange_of(flow), flow.response
        if exchange.is_ours:
            return
        mask = exchange.mask
        response.headers.fields = tuple(tuple(map(mask.whole, each)) for each in response.headers.fields)
        response.data.reason = mask.whole(response.data.reason)
        if response.status_code >= 400:
            exchange.call = None
        if exchange.renewed is not None or response.status_code == 101:
            return
        codings = f"{response.headers.get('content-encoding', '')},{response.headers.get('transfer-encoding', '')}"
        if exchange.used and set(re.findall(r"[\w-]+", codings.lower())) - {"identity", "chunked"}:
            raise Refused(
                f"The server compresses its replies unasked. {swapping.advice(exchange.used[0].binding.name)}"
            )

        def masked(chunk: bytes) -> list[bytes]:
            if exchange.call:
                exchange.call.figures.add(chunk)
            return list(filter(None, [mask.piece(chunk)]))  # an empty chunk would end the reply

        response.stream = masked

    @_refusing
    async def response(self, flow: http.HTTPFlow) -> None:
        exchange, response = _exchange_of(flow), flow.response
        response.trailers = None
        if exchange.renewed is not None and not exchange.is_ours:
            is_granted = response.status_code == 200
            content = logins.from_the_issuer(response.content, exchange.renewed) if is_granted else response.content
            response.content = exchange.mask.whole(content)
        _count(exchange, is_whole=True)

    @_refusing
    async def error(self, flow: http.HTTPFlow) -> None:
        exchange, message = _exchange_of(flow), flow.error.msg
        if exchange.mask.whole(quoted := message.encode(errors="replace")) != quoted:
            flow.error = Error(Error.KILLED_MESSAGE)  # mitmproxy would send the text, which quotes the server
        elif "certificate verify failed" in message.lower():
            reason = "The broker does not trust the server's certificate. List its CA in hermes_trusted_cas."
            hosts.note(flow.request.host, flow.request.port, reason, is_refused=True)
        has_hung_up = flow.server_conn.connected and not flow.client_conn.connected
        if flow.response or has_hung_up:  # the provider bills what it has begun
            _count(exchange, is_whole=False)

    @_refusing
    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        exchange, messages = _exchange_of(flow), flow.websocket.messages
        del messages[:-1]  # or a socket that lives for weeks is kept whole
        if messages[0].from_client:
            messages[0].content = swapping.in_a_socket(messages[0].content, exchange.keys)
        else:
            messages[0].content = exchange.mask.whole(messages[0].content)


class _Closing(layer.Layer):  # type: ignore[misc]
    """Ends a connection, with a refusal in plain HTTP if there is a text."""

    def __init__(self, context: Any, text: str = "") -> None:
        super().__init__(context)
        self._last_words: bytes | None = f"HTTP/1.0 403 Forbidden\r\n\r\n{text}".encode() if text else b""

    def _handle_event(self, event: Any) -> Iterator[commands.Command]:
        if self._last_words is not None:
            words, self._last_words = self._last_words, None
            yield commands.SendData(self.context.client, words)
            yield commands.CloseConnection(self.context.client)


def _keys_of(binding: broker.Binding, keys: dict[str, str]) -> list[Key]:
    if binding.name == broker.LOGIN:
        return [Key(binding, placeholder, token) for placeholder, token in logins.read().items()]
    return [Key(binding, broker.placeholder(binding.name, keys[binding.name]), keys[binding.name])]


def _exchange_of(flow: http.HTTPFlow) -> _Exchange:
    exchange: _Exchange = flow.metadata[__name__]
    return exchange


def _count(exchange: _Exchange, *, is_whole: bool) -> None:
    if call := exchange.call:
        exchange.call = None
        call.count(is_whole=is_whole)
        asyncio.get_running_loop().run_in_executor(None, meter.write)  # the reply does not wait for the disk


def _refuse(flow: http.HTTPFlow, refusal: Refused) -> None:
    exchange = _exchange_of(flow)
    exchange.is_ours, exchange.call, flow.request.stream = True, None, False
    if flow.response or not _is_small(flow.request):  # mitmproxy reads all of a message before it answers in its place
        flow.error = Error(Error.KILLED_MESSAGE)
    else:
        said = {"error": {"message": f"hermes_broker: {refusal}", "code": refusal.status}}
        flow.response = http.Response.make(refusal.status, json.dumps(said), {"Content-Type": "application/json"})
    hosts.note(flow.request.host, flow.request.port, str(refusal), is_refused=True)


def _is_small(request: http.Request) -> bool:
    length = request.headers.get("content-length", "0")
    return "transfer-encoding" not in request.headers and length.isdecimal() and int(length) <= LARGEST_CALL


def _host_in(head: bytes) -> str | None:
    found = _HOST_HEADER.search(head.partition(b"\r\n\r\n")[0])
    return _name_in(found[1].decode(errors="replace")) if found else None


def _name_in(authority: str) -> str:
    return "" if re.search(r"[@/?#\\]", authority) else (urlsplit(f"//{authority}").hostname or "").removesuffix(".")


def _log(error: Exception) -> None:
    """Log where it happened, and not the error's text, which may quote a key."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    print(f"{_FAULT} {type(error).__name__} in {place.name}, line {place.lineno}", file=sys.stderr, flush=True)
