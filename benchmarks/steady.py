"""Brings a monitor to where a long-running process has it."""

CALLS = 2500


def fill_the_monitors_memory() -> None:
    """From then on each call pays for forgetting an old one, and the heap no longer grows."""
    from toolwatch import manual

    for number in range(CALLS):
        with manual.run(f"earlier-{number}") as run:
            call = run.call("c1", "earlier", {})
            with run.write(call), call.execute():
                pass
            run.model_request(calls=[("c1", "earlier", {})], results=["c1"])
