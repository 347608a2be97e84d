"""The course that nearly every call takes. No detector has anything to say about it, or any beginning of it.

So a recorder may keep such a call to itself, and the engine keeps it as a bare list of facts. Either gives it
to the detectors only once it strays or stalls.
"""

import dataclasses
import operator
from collections.abc import Callable

from .facts import FACT_TYPES, Ended, Fact, Requested, Shown, Started, Stored

STEPS: dict[type[Fact], tuple[int, ...]] = dict.fromkeys(FACT_TYPES.values(), ())
"""The numbers that each kind of fact has on that course, all of them within one watch and one run."""
STEPS |= {Requested: (0,), Started: (1,), Ended: (2,), Stored: (3, 4), Shown: (3, 4)}

HARMLESS = frozenset(
    {"gated", "read_only", "long_running", "stores"}
    | {"execution", "duration", "error_type", "arguments", "result", "ends_turn"}
)
"""Of the fields that those kinds add to a fact, the ones that may differ from their defaults."""


class Routine(list[Fact]):
    __slots__ = ("heard",)
    heard: float


class Room:
    """How many routine calls are remembered once they are over, in case one is replayed or repeated."""

    def __init__(self, max_calls: int) -> None:
        self.few = max(1, max_calls // 40)
        self._many = max(1, max_calls // 4)
        self._in_all = max_calls + self._many

    def excess(self, over: int, in_all: int) -> int:
        """Many, but down to a few when other calls need the memory."""
        return min(over - self.few, max(over - self._many, in_all - self._in_all))


def fits(fact: Fact) -> bool:
    if fact.seq not in STEPS[type(fact)]:
        return False
    telling, defaults = _DEFAULTS[type(fact)]
    return telling(fact) == defaults


def continues(routine: Routine, fact: Fact) -> bool:
    first = routine[0]
    return fact.seq == len(routine) and fact.watch == first.watch and fact.run == first.run and fits(fact)


def is_over(routine: Routine) -> bool:
    """Whether the result is stored, if there is a store, and no model request owes it."""
    if len(routine) < 4:
        return False
    started, latest = routine[1], routine[-1]
    if type(latest) is Stored:
        return latest.ends_turn or type(routine[3]) is Shown
    return type(routine[3]) is Stored or (type(started) is Started and not started.stores)


def _defaults(kind: type[Fact]) -> tuple[Callable[[Fact], object], object]:
    own = dataclasses.fields(kind)[len(dataclasses.fields(Fact)) :]
    telling = operator.attrgetter("name", *(field.name for field in own if field.name not in HARMLESS))
    return telling, telling(kind(None))  # type: ignore[arg-type]


_DEFAULTS = {kind: _defaults(kind) for kind, steps in STEPS.items() if steps}
