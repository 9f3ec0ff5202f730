"""What every command that uses a cluster works with."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import typer

from gitopsd.cli.exits import ERROR
from gitopsd.cli.options import open_client
from gitopsd.cli.terminal.console import Console
from gitopsd.cli.terminal.progress import Progress
from gitopsd.model.findings import Failure, Finding, errors
from gitopsd.model.record import Json
from gitopsd.model.resources import Operation, Request, Sync
from gitopsd.model.views import Proposal
from gitopsd.report import advice, json
from gitopsd.report.limits import Limits
from gitopsd.report.text import operations
from gitopsd.report.text.layout import BLANK, line, marked

if TYPE_CHECKING:
    from gitopsd.reconcile.client import Client

Ask = Callable[[Sync, Proposal], bool]
"""Shows a proposal, and raises if it is declined. Returns whether a person was asked."""


@dataclass(frozen=True)
class Session:
    client: "Client"
    console: Console
    progress: Progress

    def working(self, work: str) -> AbstractContextManager[None]:
        return self.progress.of(work)

    def request(self, sync: Sync, request: Request, seconds: float) -> Operation:
        """Gives the finished Operation. One that failed is printed, and ends the command."""
        return self._checked(sync, self._carry_out(sync, request, seconds))

    def agreed(self, sync: Sync, request: Request, seconds: float, ask: Ask) -> Operation:
        """Does what `ask` was shown. Where that has changed meanwhile, it is shown anew."""
        while True:
            with self.working("Planning"):
                proposal = self.client.propose(sync, request)
            asked = ask(sync, proposal)
            made = proposal.request if asked else proposal.request.model_copy(update={"seen": None})
            operation = self._carry_out(sync, made, seconds)
            if not (asked and operation.refused):
                return self._checked(sync, operation)
            self.console.say([marked("warn", operation.status.message), BLANK])
            sync = self.client.sync(sync.name)

    def _carry_out(self, sync: Sync, request: Request, seconds: float) -> Operation:
        try:
            operation = self.client.submit(sync, request)
        except Failure as problem:
            raise _with_role(problem) from None
        try:
            with self.working(f"{request.action.capitalize()} {sync.name}"):
                operation = self.client.complete(operation, seconds)
        except KeyboardInterrupt:
            look = advice.command(sync, "history")
            self.console.say([line(f"The request was made; `{look}` tells what became of it.")])
            raise
        return operation

    def _checked(self, sync: Sync, operation: Operation) -> Operation:
        if problems := _problems(operation):
            found = [*dict.fromkeys([*problems, *operation.status.findings])]
            self.report(sync, operation, extra=json.findings(found))
            self.console.complain(problems)
            raise typer.Exit(ERROR)
        return operation

    def report(
        self,
        sync: Sync,
        operation: Operation,
        limits: Limits | None = None,
        extra: Json | None = None,
    ) -> None:
        document = {**json.operation(operation), **(extra or {})}
        self.console.result(document, operations.outcome(sync, operation, limits or Limits()))


@contextmanager
def open_session(
    output: str, kubeconfig: str | None, context: str | None, namespace: str
) -> Iterator[Session]:
    given = {"--kubeconfig": kubeconfig, "--context": context}
    flags = [word for flag, value in given.items() if value for word in (flag, value)]
    console, progress = Console(output, flags), Progress()
    logger, handler = logging.getLogger("gitopsd"), _Warnings(console)
    logger.addHandler(handler)
    try:
        with open_client(kubeconfig, context, namespace, progress) as client:
            yield Session(client, console, progress)
    finally:
        logger.removeHandler(handler)


class _Warnings(logging.Handler):
    """The engine's log, a line each and without tracebacks."""

    def __init__(self, console: Console) -> None:
        super().__init__(logging.WARNING)
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.say([marked("warn", record.getMessage())])


def _with_role(problem: Failure) -> Failure:
    [first, *_] = problem.findings
    if first.code != "cluster/forbidden":
        return problem
    hint = "Acting takes the role gitopsd-on-call, or the right to create Operations."
    return Failure(first.model_copy(update={"hint": hint}))


def _problems(operation: Operation) -> list[Finding]:
    status = operation.status
    if status.outcome in ("succeeded", "held"):
        return []
    if not operation.finished:
        message = f"the {operation.spec.action} is not done: its request is still {status.outcome}"
        hint = "`gitopsd history` tells what becomes of it."
        if status.outcome == "pending":
            hint = f"It runs if a controller takes it up within 10 minutes. {hint}"
        return [Finding(code="sync/timeout", message=message, hint=hint)]
    message = status.message or f"the {operation.spec.action} is {status.outcome}"
    hint = "`gitopsd status` and `gitopsd history` tell where things stand."
    return errors(status.findings) or [Finding(code="cli/not-done", message=message, hint=hint)]
