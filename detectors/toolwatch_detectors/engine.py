"""Feeds facts to the detectors, in bounded memory, and says what changed."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from . import routine
from .facts import FACT_TYPES, Call, Fact, RunEnded, Session, Shown, Started, Stored
from .kinds import DETECTORS
from .record import CallRecord, Silence
from .routine import Routine
from .verdict import Detector, Verdict

MAX_FACTS_PER_CALL = 1024
_CLOSING = (Shown, Stored, RunEnded)
_Key = tuple[Session, str]


class Judged(NamedTuple):
    """A finding is new, has more evidence, or no longer holds."""

    state: Literal["raised", "updated", "resolved"]
    record: CallRecord
    kind: str
    verdict: Verdict


class Inconclusive(NamedTuple):
    call: Call
    reason: Literal["gap", "evicted"]


class Forgotten(NamedTuple):
    """The engine dropped the call. Further facts about it need a new watch."""

    call: Call


class Failed(NamedTuple):
    """A detector raised. The others still ran."""

    kind: str
    error: Exception


Change = Judged | Inconclusive | Forgotten | Failed


def judge(record: CallRecord) -> dict[str, Verdict]:
    """Every verdict that holds, for a caller that keeps the facts itself."""
    return {kind: verdict for kind, d in DETECTORS.items() if (verdict := d.judge(record))}


class _Entry(CallRecord):
    __slots__ = ("followers", "heard", "received", "standing")

    def __init__(self, call: Call, so_far: Routine | None) -> None:
        super().__init__(call, so_far or ())
        self.heard = so_far.heard if so_far else 0.0
        self.received = len(self.facts)
        self.standing: dict[str, Verdict] | None = None
        self.followers: list[_Entry] | None = None


class Engine:
    """Keeps up to `max_calls` open or faulty calls, a quarter as many that ended well or wait for a person,
    and as many routine ones as there is `Room` for.
    """

    def __init__(self, *, stall_after: float = 300.0, max_calls: int = 8_000) -> None:
        self._stall_after = stall_after
        self._max_open = max_calls
        self._max_settled = max(1, max_calls // 4)
        self._room = routine.Room(max_calls)
        self._routine: OrderedDict[_Key, Routine] = OrderedDict()
        self._open: OrderedDict[_Key, _Entry] = OrderedDict()
        self._settled: OrderedDict[_Key, _Entry] = OrderedDict()
        self._done: OrderedDict[_Key, Routine] = OrderedDict()
        self._all = tuple(DETECTORS.values())
        self._after = {
            kind: tuple(detector for detector in self._all if kind in detector.after)
            for kind in FACT_TYPES.values()
        }

    def feed(self, fact: Fact, now: float = 0.0) -> Sequence[Change]:
        key = fact.call[:2]
        if (known := self._routine.get(key)) is not None:
            if routine.continues(known, fact):
                known.append(fact)
                known.heard = now
                if routine.is_over(known):
                    self._done[key] = self._routine.pop(key)
                    in_all = len(self._routine) + len(self._open) + len(self._settled) + len(self._done)
                    excess = range(self._room.excess(len(self._done), in_all))
                    return [Forgotten(self._done.popitem(last=False)[1][0].call) for _ in excess]
                return ()
        elif fact.seq == 0 and routine.fits(fact) and not self._holds(key):
            known = self._routine[key] = Routine((fact,))
            known.heard = now
            return self._make_room() if len(self._routine) + len(self._open) > self._max_open else ()
        return self._fold(key, fact, now)

    def _holds(self, key: _Key) -> bool:
        return key in self._open or key in self._settled or key in self._done

    def _fold(self, key: _Key, fact: Fact, now: float) -> list[Change]:
        changes: list[Change] = []
        entry = self._open.get(key) or self._reopen(fact.call, changes)
        folded = entry.add(fact)
        entry.received += folded
        if folded:
            entry.heard, entry.silence = now, None
            if folded > 1 or (type(fact) is Started and fact.earlier):
                self._link(entry, changes)
            everything = folded > 1 or entry.standing
            self._judge(entry, self._all if everything else self._after[type(fact)], changes)
            if entry.followers:
                self._judge_followers(entry, changes)
        if len(entry.facts) > MAX_FACTS_PER_CALL or fact.seq - entry.received > MAX_FACTS_PER_CALL:
            self._forget(self._open.pop(key, entry), changes)
        elif isinstance(fact, _CLOSING) and not (entry.standing or entry.pending or entry.has_gap):
            self._settled[key] = self._open.pop(key, entry)
            if len(self._settled) > self._max_settled:
                self._forget(self._settled.popitem(last=False)[1], changes)
        return changes

    def tick(self, now: float) -> Sequence[Change]:
        """Judge the calls of which nothing has been heard for `stall_after`."""
        return self._fall_silent(now - self._stall_after, "stalled")

    def close(self) -> Sequence[Change]:
        """Judge what is still open, since no more facts will come."""
        return self._fall_silent(math.inf, "shutdown")

    def _fall_silent(self, since: float, silence: Silence) -> list[Change]:
        changes: list[Change] = []
        for known in [known for known in self._routine.values() if known.heard <= since]:
            self._reopen(known[0].call, changes)
        for entry in list(self._open.values()):
            if entry.heard > since or entry.silence is not None:
                continue
            entry.silence = silence
            if entry.has_gap:
                changes.append(Inconclusive(entry.call, "gap"))
            if entry.pending:
                self._judge(entry, self._all, changes)
                self._judge_followers(entry, changes)
        return changes

    def _reopen(self, call: Call, changes: list[Change]) -> _Entry:
        key = call[:2]
        if key in self._settled:
            entry = self._settled.pop(key)
        else:
            entry = _Entry(call, self._routine.pop(key, None) or self._done.pop(key, None))
        if len(self._routine) + len(self._open) >= self._max_open:
            changes += self._make_room()
        self._open[key] = entry
        return entry

    def _make_room(self) -> list[Change]:
        """Forget whichever open call has been quiet for longest, of the oldest in each table."""
        changes: list[Change] = []
        key, known = next(iter(self._routine.items()), (None, None))
        entry = next(iter(self._open.values()), None)
        if key is not None and known is not None and (entry is None or known.heard <= entry.heard):
            self._forget(_Entry(known[0].call, self._routine.pop(key)), changes)
        elif entry is not None:
            self._forget(self._open.popitem(last=False)[1], changes)
        return changes

    def _link(self, entry: _Entry, changes: list[Change]) -> None:
        for key in entry.earlier_keys.difference(entry.earlier or (), [entry.call.key]):
            call = entry.call._replace(key=key)
            earlier = self._open.get(call[:2]) or self._reopen(call, changes)
            earlier.followers = [*(earlier.followers or ())[-15:], entry]
            entry.earlier = {**(entry.earlier or {}), key: earlier}

    def _forget(self, entry: _Entry, changes: list[Change]) -> None:
        if entry.silence is None and (entry.pending or entry.has_gap):
            changes.append(Inconclusive(entry.call, "evicted"))
        changes.append(Forgotten(entry.call))
        for earlier in (entry.earlier or {}).values():
            if isinstance(earlier, _Entry) and earlier.followers and entry in earlier.followers:
                earlier.followers.remove(entry)
        entry.earlier = entry.followers = None

    def _judge_followers(self, entry: _Entry, changes: list[Change]) -> None:
        for follower in entry.followers or ():
            self._judge(follower, self._all, changes)

    def _judge(self, entry: _Entry, detectors: Iterable[Detector], changes: list[Change]) -> None:
        for detector in detectors:
            try:
                verdict = detector.judge(entry)
            except Exception as error:
                changes.append(Failed(detector.kind, error))
                continue
            if verdict is None and not entry.standing:
                continue
            if entry.standing is None:
                entry.standing = {}
            kind = detector.kind
            before = entry.standing.pop(kind, None)
            if verdict is not None:
                entry.standing[kind] = verdict
                changes.append(Judged("updated" if before else "raised", entry, kind, verdict))
            elif before is not None:
                changes.append(Judged("resolved", entry, kind, before))
