"""The routes that machines call. They answer for any host, since probes use the pod's address."""

import logging
from collections import defaultdict

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from gitopsd.model.findings import Failure
from gitopsd.model.resources import Sync
from gitopsd.reconcile.controller import Controller
from gitopsd.report import json
from gitopsd.report.metrics import CONTENT_TYPE, Metrics
from gitopsd.web.guards.limits import WEBHOOK_BYTES, RateLimit, address_of, read_body
from gitopsd.web.guards.refusals import Refusal, status_of
from gitopsd.web.pushes import Delivery
from gitopsd.web.responses import json_response

log = logging.getLogger("gitopsd")


class Signals:
    def __init__(self, controller: Controller, metrics: Metrics) -> None:
        self._controller = controller
        self._metrics = metrics
        self._senders = RateLimit("webhooks", per_second=50, burst=200)

    def routes(self) -> list[Route]:
        return [
            Route("/healthz", self._alive),
            Route("/readyz", self._ready),
            Route("/metrics", self._scrape),
            Route("/webhook", self._webhook, methods=["POST"]),
        ]

    # The probes are async so that they need no thread, of which slow pages may hold all.
    async def _alive(self, request: Request) -> Response:
        return _probe(self._controller.alive(), "the controller has stopped")

    async def _ready(self, request: Request) -> Response:
        return _probe(self._controller.ready(), "the Syncs are not being watched")

    def _scrape(self, request: Request) -> Response:
        return Response(self._metrics.exposition(), media_type=CONTENT_TYPE)

    async def _webhook(self, request: Request) -> Response:
        try:
            self._senders.spend(address_of(request))
            delivery = Delivery(request.headers, await read_body(request, WEBHOOK_BYTES))
            names, message = await run_in_threadpool(self._deliver, delivery)
        except Failure as failure:
            self._metrics.webhook("refused")
            return json_response(json.findings(failure.findings), status_of(failure))
        self._metrics.webhook("accepted" if names else "ignored")
        return json_response({"syncs": names, "message": message}, 202 if names else 200)

    def _deliver(self, delivery: Delivery) -> tuple[list[str], str]:
        # Before the body is parsed, so a stranger learns nothing of which repositories we follow.
        trusting = self._trusting(delivery)
        if not trusting:
            message = "The signature matches the webhook secret of no Sync"
            hint = "Give the Git host the key `token` of the Sync's spec.source.webhookSecretRef."
            raise Refusal(401, "webhook/bad-signature", message, hint)
        push = delivery.push()
        if push is None:
            return [], "The signature is good. Only pushes start a fetch."
        moved = [sync for sync in trusting if push.moves(sync.spec.source)]
        for sync in moved:
            log.debug("A webhook announced a push to %s", push.ref, extra={"sync": sync.name})
        self._controller.refresh(*moved)
        if not moved:
            return [], "No Sync with this secret follows this repository and ref."
        return [sync.name for sync in moved], "Fetching."

    def _trusting(self, delivery: Delivery) -> list[Sync]:
        by_token: dict[bytes, list[Sync]] = defaultdict(list)
        for sync in self._controller.syncs():
            if reference := sync.spec.source.webhook_secret_ref:
                secret = self._controller.secret(reference.name) or {}
                # A token saved by `echo` or an editor ends in a newline.
                by_token[secret.get("token", b"").strip()].append(sync)
        valid = (token for token in by_token if token and delivery.signed_with(token))
        return [sync for token in valid for sync in by_token[token]]


def _probe(ok: bool, otherwise: str) -> Response:
    return PlainTextResponse("ok\n") if ok else PlainTextResponse(f"{otherwise}\n", 503)
