"""Noticing a hooked method that a release of ADK still has, and no longer calls.

One hook sees work that must have passed another. An app can imitate nearly any such work, so that counts only
when it happens again and again to a hook that this process has never called, and is taken back once it has.
"""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING, Any, Literal

from ...recording.results import is_error
from . import events as ev

if TYPE_CHECKING:
    from .adapter import AdkAdapter
    from .history import PastCall
    from .run import AdkRun

Point = Literal["run", "request", "before_tool", "function", "after_tool"]
_HOOKS: dict[Point, tuple[str, str]] = {
    "run": ("run", "any run"),
    "request": ("model", "what the model is shown"),
    "before_tool": ("tool", "tools run"),
    "function": ("tool", "tools run"),
    "after_tool": ("tool", "tools run"),
}
_ENOUGH = 3

logger = logging.getLogger("toolwatch")


class Bypass:
    def __init__(self, adapter: AdkAdapter) -> None:
        self.unheard: set[Point] = set(_HOOKS)
        self._adapter = adapter
        self._passed: set[Point] = set()
        self._signs = dict.fromkeys(_HOOKS, 0)
        self._since = time.time()

    def heard(self, point: Point) -> None:
        """Callers on the hot path first check that the point is in `unheard`."""
        self.unheard.discard(point)
        if point in self._passed:
            self._passed.discard(point)
            name = _HOOKS[point][0]
            if self._adapter.sees(name) and all(_HOOKS[other][0] != name for other in list(self._passed)):
                self._adapter.recorder.health.hook(self._adapter.framework.name, name, True)

    def called_outside_a_run(self, context: Any) -> None:
        invocation = context._invocation_context
        own = (
            event for event in invocation.session.events if event.invocation_id == invocation.invocation_id
        )
        first = next(own, None)
        # A runner stores the user's message first. One that began before the monitor is no evidence.
        if first is not None and first.author == "user" and first.timestamp >= self._since:
            self._went_past("run")

    def answered(self, tool: Any, context: Any, result: Any) -> None:
        """The tool's `run_async` was entered, and the call has a response."""
        if type(tool).__name__ != "FunctionTool" or is_error(result):
            return
        if not ev.asks(context._event_actions, context.function_call_id):
            self._went_past("function")

    def stored(self, run: AdkRun, past: PastCall, event: Any) -> None:
        """A real response, which ADK's flow wrote if its model asked for the call."""
        if run.live or past.event is None or past.event is event or past.event.timestamp < run.began:
            return
        if event.content is None or past.asked or is_error(past.response):
            return
        if past.tracked is not None and past.tracked.completed:
            self._went_past("request")
            self._went_past("after_tool")
        elif run.asker is not None and run.asker_lane.agent == past.author:
            self._went_past("before_tool")

    def _went_past(self, point: Point) -> None:
        adapter, (name, blind_to) = self._adapter, _HOOKS[point]
        self._signs[point] += 1
        if point in self.unheard and self._signs[point] == _ENOUGH and adapter.sees(name):
            self._passed.add(point)
            adapter.recorder.health.hook(adapter.framework.name, name, False)
            where = f"{adapter.framework.distribution} {adapter.version}"
            logger.warning("toolwatch cannot see %s on %s: hook %r is never called", blind_to, where, name)
