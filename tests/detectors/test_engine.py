import functools
import itertools
import typing

from toolwatch_detectors import routine
from toolwatch_detectors.engine import MAX_FACTS_PER_CALL, Engine, Forgotten, Inconclusive, Judged, judge
from toolwatch_detectors.facts import FACT_TYPES, Ended, Requested, Started
from toolwatch_detectors.record import CallRecord

from .histories import facts, held, not_stored, ran, returned, run_ended, started, stored, went_well


def feed(engine, history, now=0.0):
    return [change for fact in history for change in engine.feed(fact, now)]


def states(changes):
    return [(change.state, change.kind) for change in changes if isinstance(change, Judged)]


def test_a_stall_is_reported_once_at_its_deadline_and_resolved_by_the_tools_return():
    engine = Engine(stall_after=10)
    start, *rest = facts(started("c1"), returned("c1"), stored("c1"))
    engine.feed(start, 100)
    assert states(engine.tick(109.9)) == []
    assert states(engine.tick(110)) == [("raised", "unknown_outcome")]
    assert states(engine.tick(500)) == []
    assert states(feed(engine, rest, 501)) == [("resolved", "unknown_outcome")]


def test_a_sign_of_life_moves_the_deadline():
    engine = Engine(stall_after=10)
    *history, sign = facts(ran("c1"), held("c1"))
    feed(engine, history, 100)
    engine.feed(sign, 108)
    assert states(engine.tick(117)) == []
    assert states(engine.tick(118)) == [("raised", "unknown_outcome")]


def test_a_gap_is_inconclusive():
    start, end, _, over = facts(ran("c1"), stored("c1"), run_ended("c1"))
    engine = Engine()
    assert feed(engine, [start, end, over]) == []
    assert engine.close() == [Inconclusive(start.call, "gap")]


def test_evicting_an_open_call_is_inconclusive_and_its_later_facts_make_no_finding():
    engine = Engine(max_calls=2)
    history = facts(started("c1", "c2", "c3"), returned("c1"), run_ended("c1"))
    first = history[0].call
    assert feed(engine, history[:3]) == [Inconclusive(first, "evicted"), Forgotten(first)]
    assert states(feed(engine, history[3:])) == []


def test_calls_that_ended_well_do_not_push_out_a_lost_one():
    engine = Engine(max_calls=4)
    healthy = [went_well(f"h{n}") for n in range(50)]
    changes = feed(engine, facts(ran("c1"), not_stored("c1"), *healthy, ran("c2", earlier="c1")))
    assert states(changes) == [("raised", "lost_response"), ("raised", "repeated_effect")]
    assert sum(isinstance(change, Forgotten) for change in changes) == 49


def test_one_call_cannot_grow_without_bound():
    updates = [stored("c1", response="supplied")] * (MAX_FACTS_PER_CALL + 1)
    history = facts(*updates)
    assert feed(Engine(), history) == [Forgotten(history[0].call)]


def test_a_record_built_from_stored_facts_is_judged_the_same():
    history = facts(ran("c1"), not_stored("c1"))
    verdicts = judge(CallRecord(history[0].call, reversed(history)))
    assert {kind: verdict.cause for kind, verdict in verdicts.items()} == {"lost_response": "write_failed"}


@functools.cache
def variants(kind, call, seq):
    """Facts of one type, with every value of each field that a detector could branch on."""
    choices = {}
    for name, hint in typing.get_type_hints(kind).items():
        if typing.get_origin(hint) is typing.Literal:
            choices[name] = typing.get_args(hint)
        elif hint in (bool, bool | None) and name != "sampled":
            choices[name] = (True, False) if hint is bool else (True, False, None)
    more = {
        Started: {
            "earlier": ("", "c0"),
            "earlier_state": ("watched", "aborted"),
            "approved_args": (None, "a"),
            "actual_args": (None, "b"),
        },
        Ended: {"execution": (1,), "error_type": ("", "error result")},
    }
    choices |= more.get(kind, {})
    combinations = itertools.product(*choices.values())
    return [kind(call, "w", seq, "r", **dict(zip(choices, values, strict=True))) for values in combinations]


def test_no_detector_would_fire_on_a_call_that_the_engine_takes_for_routine():
    call = facts(started("c1"))[0].call
    routines, lengths = [[Requested(call, "w", 0, "r")]], set()
    for known in routines:
        lengths.add(len(known))
        assert judge(CallRecord(call, known)) == {}
        following = (fact for kind in FACT_TYPES.values() for fact in variants(kind, call, len(known)))
        routines += [[*known, fact] for fact in following if routine.continues(known, fact)]
        assert not (routine.is_over(known) and CallRecord(call, known).pending)
    assert lengths == {1, 2, 3, 4, 5}
