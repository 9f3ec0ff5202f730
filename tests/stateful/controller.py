"""The gitopsd under test, in this process, through its supported Python interface alone."""

import io
import logging
import threading
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout

from gitopsd.cli.main import run
from gitopsd.model.resources import Request
from gitopsd.model.views import Observer
from gitopsd.reconcile.client import Client
from gitopsd.reconcile.controller import Controller
from tests.stateful.git import SYNCS
from tests.stateful.rules import Broken

_PATIENCE = 120


class Gitopsd(Observer):
    def __init__(self, api, namespace):
        self._api, self._namespace = api, namespace
        self.client = Client(api, namespace, self)
        self.syncs = {}
        """As the last pass left each."""
        self.passes = Counter()
        self.crashes = []
        self._heard = threading.Condition()
        self._controller = None

    def ran(self, run):
        with self._heard:
            self.syncs[run.sync.name] = run.sync
            self.passes[run.sync.name] += 1
            self._heard.notify_all()

    def start(self):
        before = self.passes.copy()
        logging.getLogger("gitopsd").addFilter(self._note)
        self._controller = Controller(self._api, self._namespace, [self])
        self._controller.start()
        self.wait(lambda name: self.passes[name] > before[name], "its first pass")

    def stop(self):
        if self._controller:
            self._controller.stop()
        logging.getLogger("gitopsd").removeFilter(self._note)

    def refresh(self):
        self._controller.refresh(*self.syncs.values())

    def wait(self, condition, what):
        """Until the condition holds for the name of each Sync."""
        with self._heard:
            if not self._heard.wait_for(lambda: all(map(condition, SYNCS)), _PATIENCE):
                raise Broken("stuck", f"waited for {what}: {self.syncs}")

    def allow_a_pass(self, since):
        """It may put one off, and the rules hold whenever it comes."""
        with self._heard:
            self._heard.wait_for(lambda: self.passes.total() > since, 0.1)

    def ask(self, name, **request):
        if request.keys() - Request.model_fields.keys():  # An earlier release has no such option.
            return
        operation = self.client.submit(self.syncs[name], Request.model_validate(request))
        if not self.client.complete(operation, _PATIENCE).finished:
            raise Broken("stuck", f"waited for {request}")

    def command(self, *words):
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            run([*map(str, words), "-n", self._namespace])
        if "cli/unexpected" in printed.getvalue():
            self.crashes.append(printed.getvalue())

    def _note(self, record):
        if record.exc_info:
            self.crashes.append(logging.Formatter().format(record))
        return False
