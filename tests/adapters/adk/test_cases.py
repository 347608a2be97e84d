import pytest

from .cases import CASES, names, play


@pytest.mark.parametrize("name", CASES)
async def test_findings_are_exactly_the_faults_and_the_agent_is_unchanged(name, watch, tmp_path, caplog):
    plain = await play(name, tmp_path / "plain")
    watched = watch()
    monitored = await play(name, tmp_path / "monitored")

    assert CASES[name].bookings in (None, len(plain.ledger))
    assert monitored.behaviour() == plain.behaviour()
    assert watched.total("internal_errors_total") == 0
    assert "is never called" not in caplog.text
    assert names(watched.findings()) == CASES[name].expected
    watched.monitor.shutdown()
    assert names(watched.findings()) == CASES[name].expected
    assert [finding.resolved_at for finding in watched.findings() if finding.resolved_at] == []
    assert watched.total("open_calls") == 0
