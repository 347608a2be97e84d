"""What the runs of this process share about a call, and the notes from which its facts are made."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from opentelemetry.trace import SpanContext

from toolwatch_detectors import facts as f

if TYPE_CHECKING:
    from .run import Run

Twins = tuple[f.Session, str, str, str | None]
"""Session, branch, tool and digest: what a call shares with its repeats."""

Note = tuple[type[f.Fact], int, "Run", float, SpanContext | None, dict[str, Any] | None]
"""A fact's kind, number, run, time, place in the trace, and the fields that differ from their defaults."""


class Watch:
    __slots__ = (
        "_id",
        "call",
        "earlier",
        "forgotten",
        "missed",
        "notes",
        "numbers",
        "over",
        "published",
        "stored",
        "twins",
        "unpaired",
    )  # fmt: skip

    def __init__(self, call: f.Call, run: Run, number: int) -> None:
        self.call = call
        self._id: tuple[Run, int] | str = run, number
        self.numbers = itertools.count()
        self.notes: list[Note] = []
        """What has yet to reach the engine. Of a routine call, nothing ever does."""
        self.earlier: tuple[str, str, f.EarlierState] | None = None
        self.twins: Twins | None = None
        """Set once the call has started."""
        self.over = False
        """Its result is stored, and no model request owes it."""
        self.published = self.stored = self.missed = self.unpaired = self.forgotten = False

    def facts(self) -> Iterator[f.Fact]:
        """Takes the notes out. Each goes to one taker, and the engine puts them back in order."""
        self.published = True
        if not isinstance(id := self._id, str):
            id = self._id = f"{id[0].id}.{id[1]}"
        while self.notes:
            try:
                kind, seq, run, time, place, fields = self.notes.pop(0)
            except IndexError:  # another thread took it
                return
            fact = kind(self.call, id, seq, run.id, time, **fields or {})
            if place is not None:
                fact.trace_id, fact.span_id = place.trace_id, place.span_id
                fact.sampled = place.trace_flags.sampled
            yield fact
