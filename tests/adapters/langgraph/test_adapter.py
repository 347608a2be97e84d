"""What is particular to LangGraph. tests/contract/ has what every adapter does."""

import asyncio
import gc
import operator
import threading
import weakref
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage, trim_messages
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel

from tests.contract.stage import PATIENCE, Stage

from .kit import Scripted, results_in, thread

CHARGE, SHIP, ASK = ("charge", "c1", 40), ("ship", "c2", 1), ("ask", "c2", 5)
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


class Shop:
    def __init__(self, folder):
        self.stage = Stage(folder)
        self.effects = self.stage.effects
        self.charged = threading.Event()
        self.outages = 1

        @tool
        async def charge(amount: int) -> str:
            """Charge a card."""
            self.effects.append(amount)
            self.charged.set()
            return f"charged {amount}"

        @tool
        async def ship(amount: int) -> str:
            """Fail at first, once the charge is through."""
            await self.after_charge()
            if self.outages:
                self.outages -= 1
                raise ConnectionError
            return "shipped"

        @tool
        async def ask(amount: int) -> str:
            """Ask a person from inside the tool."""
            await self.after_charge()
            return f"they said {interrupt('May I?')}"

        @tool
        async def escalate(amount: int, runtime: ToolRuntime) -> Command:
            """Hand over to the parent's support node."""
            await self.after_charge()
            note = ToolMessage("handed over", tool_call_id=runtime.tool_call_id)
            update = {"messages": [*runtime.state["messages"], note]}
            return Command(graph=Command.PARENT, goto="support", update=update)

        self.charge, self.tools = charge, [charge, ship, ask, escalate]

    async def after_charge(self):
        assert await asyncio.to_thread(self.charged.wait, PATIENCE)
        for _ in range(200):  # the charge's task gets as far as it can
            await asyncio.sleep(0)

    def model(self, *turns):
        self.stage.turns += turns
        return Scripted(stage=self.stage)

    def agent(self, *turns, tools=None, **options):
        options.setdefault("checkpointer", InMemorySaver())
        return create_agent(self.model(*turns), tools or self.tools, **options)

    def graph(self, *turns, tools=None, think=None, state=MessagesState, retry=None, **options):
        """The usual two nodes, where all calls of a turn run in one task."""
        model = self.model(*turns)

        async def ask_model(state):
            return {"messages": [await model.ainvoke(state["messages"])]}

        graph = StateGraph(state)
        graph.add_node("think", think or ask_model)
        graph.add_node("tools", tools or ToolNode(self.tools), retry_policy=retry)
        graph.add_edge(START, "think")
        graph.add_conditional_edges("think", tools_condition)
        graph.add_edge("tools", "think")
        options.setdefault("checkpointer", InMemorySaver())
        return graph.compile(**options)

    def under_parent(self, child, saver):
        model = self.model()

        async def support(state):
            return {"messages": [await model.ainvoke(state["messages"])]}

        parent = StateGraph(MessagesState).add_node("clerk", child).add_node("support", support)
        return parent.add_edge(START, "clerk").compile(checkpointer=saver, name="desk")


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(params=["memory", "sqlite"])
async def saver(request, tmp_path):
    if request.param == "memory":
        yield InMemorySaver()
    else:
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            yield saver


def hello():
    return {"messages": [HumanMessage("go")]}


async def say(app, **options):
    return await app.ainvoke(hello(), thread(), **options)


async def fail(app, **options):
    with pytest.raises(ConnectionError):
        await say(app, **options)


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
async def test_a_sibling_that_raises_in_one_tool_node_loses_the_result(shop, watched, saver, durability):
    app = shop.graph([CHARGE, SHIP], [("charge", "c3", 40)], checkpointer=saver)
    await fail(app, durability=durability)
    assert watched.causes == ["lost_response:c1:sibling_failed"]
    await say(app)
    assert watched.found == ["lost_response:c1", "repeated_effect:c3", "unpaired_history:c2"]


async def test_handling_tool_errors_keeps_the_sibling(shop, watched):
    await say(shop.graph([CHARGE, SHIP], tools=ToolNode(shop.tools, handle_tool_errors=True)))
    assert shop.stage.requests[-1][1] == ["c1", "c2"]
    watched.assert_silent(returned=1)


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
async def test_a_pending_write_that_is_resumed_is_silent(shop, watched, saver, durability):
    app = shop.agent([CHARGE, SHIP], checkpointer=saver)
    await fail(app, durability=durability)
    await app.ainvoke(None, thread(), durability=durability)
    assert shop.effects == [40]
    watched.assert_silent(returned=2)


@pytest.mark.parametrize("durability", ["async", "exit"])
async def test_new_input_discards_a_pending_write(shop, watched, saver, durability):
    app = shop.agent([CHARGE, SHIP], [("charge", "c3", 40)], checkpointer=saver)
    await fail(app, durability=durability)
    assert watched.found == []
    await say(app)
    assert watched.found == ["premature_deletion:c1", "repeated_effect:c3", "unpaired_history:c2"]


async def test_an_interrupt_in_one_tool_node_reruns_the_sibling(shop, watched, saver):
    app = shop.graph([CHARGE, ASK], checkpointer=saver)
    await say(app)
    await app.ainvoke(Command(resume=True), thread())
    assert shop.effects == [40, 40]
    assert watched.found == ["duplicate_execution:c1", "lost_response:c1"]


@pytest.mark.parametrize("answer", [True, False, "later"])
async def test_a_tool_that_interrupts_is_entered_twice_in_silence(shop, watched, saver, answer):
    app = shop.agent([CHARGE, ASK], checkpointer=saver)
    await say(app)
    await app.ainvoke(Command(resume={(await app.aget_state(thread())).interrupts[0].id: answer}), thread())
    assert watched.total("tool_calls_total", outcome="paused") == 1
    assert (
        watched.total("confirmations_total") == 1
    )  # the request: what the answer means is the tool's secret
    watched.assert_silent(returned=2)


async def test_retrying_a_tool_node_reruns_the_sibling(shop, watched):
    await say(shop.graph([CHARGE, SHIP], retry=RetryPolicy(initial_interval=0, jitter=False)))
    assert shop.effects == [40, 40]
    assert watched.causes == ["duplicate_execution:c1:run_again"]


async def test_retrying_one_failed_tool_is_silent(shop, watched):
    await say(shop.agent([CHARGE, SHIP], middleware=[mw.ToolRetryMiddleware(initial_delay=0, jitter=False)]))
    watched.assert_silent(returned=2)


async def test_a_static_breakpoint_is_silent(shop, watched):
    app = shop.graph([CHARGE], interrupt_before=["tools"], interrupt_after=["tools"])
    await say(app)
    for _ in range(2):
        await app.ainvoke(None, thread())
    assert shop.stage.requests[-1][1] == ["c1"]
    watched.assert_silent(returned=1)


async def test_replaying_an_old_checkpoint_runs_the_call_again(shop, watched):
    app = shop.graph([CHARGE], interrupt_before=["tools"])
    await say(app)
    before = (await app.aget_state(thread())).config
    for _ in range(2):
        await app.ainvoke(None, before)
    assert shop.effects == [40, 40]
    assert watched.found == ["duplicate_execution:c1"]


async def test_a_fork_with_edited_arguments_is_another_call(shop, watched):
    app = shop.graph([CHARGE], interrupt_before=["tools"])
    await say(app)
    before = await app.aget_state(thread())
    await app.ainvoke(None, thread())
    reply = before.values["messages"][-1]
    reply.tool_calls[0]["args"] = {"amount": 30}
    await app.ainvoke(None, await app.aupdate_state(before.config, {"messages": [reply]}))
    assert shop.effects == [40, 30]
    watched.assert_silent(returned=2)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "effects"),
    [
        ({"type": "edit", "edited_action": {"name": "charge", "args": {"amount": 30}}}, [30]),
        ({"type": "respond", "message": "paid in cash"}, []),
    ],
    ids=["edit", "respond"],
)
async def test_a_reviewer_may_edit_or_answer(shop, watched, mode, decision, effects):
    app = shop.agent(
        [CHARGE], middleware=[mw.HumanInTheLoopMiddleware({"charge": True}, interrupt_mode=mode)]
    )
    await say(app)
    await app.ainvoke(Command(resume={"decisions": [decision]} if mode == "batched" else decision), thread())
    assert shop.effects == effects
    watched.assert_silent(returned=len(effects))


async def test_an_approval_that_arrives_again_later_does_nothing(shop, watched):
    app = shop.agent([CHARGE], middleware=[mw.HumanInTheLoopMiddleware({"charge": True})])
    await say(app)
    for _ in range(2):
        await app.ainvoke(APPROVE, thread())
    watched.assert_silent(returned=1)


async def test_an_approved_call_that_middleware_answers_is_not_dropped(shop, watched):
    @mw.wrap_tool_call
    async def cache(request, handler):
        return ToolMessage("already paid", tool_call_id=request.tool_call["id"])

    app = shop.agent([CHARGE], middleware=[mw.HumanInTheLoopMiddleware({"charge": True}), cache])
    await say(app)
    await app.ainvoke(APPROVE, thread())
    assert watched.total("confirmations_total", decision="approved") == 1
    watched.assert_silent(returned=0)


async def test_an_approval_in_a_subgraph_is_followed(shop, watched, saver):
    review = mw.HumanInTheLoopMiddleware({"charge": True})
    app = shop.under_parent(shop.agent([CHARGE], middleware=[review], checkpointer=None), saver)
    await say(app)
    await asyncio.gather(app.ainvoke(APPROVE, thread()), app.ainvoke(APPROVE, thread()))
    assert shop.effects == [40, 40]
    assert watched.causes == ["duplicate_execution:c1:approval_replayed"]
    assert [(f.app, f.session_id) for f in watched.findings()] == [("desk", "s1")]


@pytest.mark.parametrize("build", ["agent", "graph"])
@pytest.mark.parametrize("stores", [True, False])
async def test_a_handoff_is_silent(shop, watched, build, stores):
    child = getattr(shop, build)([CHARGE], [("escalate", "c2", 0)], checkpointer=None)
    await say(shop.under_parent(child, InMemorySaver() if stores else None))
    assert shop.stage.requests[-1] == (["c1", "c2"], ["c1", "c2"])
    watched.assert_silent(returned=2)


@pytest.mark.parametrize("build", ["agent", "graph"])
async def test_a_handoff_leaves_a_sibling_result_behind(shop, watched, saver, build):
    child = getattr(shop, build)([CHARGE, ("escalate", "c2", 0)], checkpointer=None)
    await say(shop.under_parent(child, saver))
    assert shop.stage.requests[-1] == (["c1", "c2"], ["c2"])
    assert watched.found == ["premature_deletion:c1" if build == "agent" else "lost_response:c1"]


@pytest.mark.parametrize("checkpointer", [None, False, True])
async def test_an_agent_inside_a_tool_may_use_the_same_ids(shop, watched, checkpointer):
    inner = shop.agent(checkpointer=checkpointer)

    @tool
    async def delegate(amount: int) -> str:
        """Ask the clerk."""
        return (await inner.ainvoke(hello()))["messages"][-1].content

    await say(
        shop.agent(
            [("delegate", "c1", 40)], [CHARGE], [], [("delegate", "c1", 40)], [CHARGE], tools=[delegate]
        )
    )
    watched.assert_silent(returned=4)


async def test_an_interrupt_in_an_agent_inside_a_tool_is_silent(shop, watched):
    inner = shop.agent(middleware=[mw.HumanInTheLoopMiddleware({"charge": True})], checkpointer=None)

    @tool
    async def delegate(amount: int) -> str:
        """Ask the clerk."""
        return (await inner.ainvoke(hello()))["messages"][-1].content

    app = shop.agent([("delegate", "d1", 40)], [CHARGE], tools=[delegate])
    await say(app)
    await app.ainvoke(APPROVE, thread())
    assert shop.effects == [40]
    watched.assert_silent(returned=2)


async def test_removing_a_result_before_the_model_sees_it_is_reported(shop, watched):
    @mw.before_model
    def forget(state, runtime):
        return {"messages": [RemoveMessage(id=m.id) for m in state["messages"] if m.type != "human"]}

    await say(shop.agent([CHARGE], [("charge", "c3", 40)], middleware=[forget]))
    assert watched.causes == [
        "premature_deletion:c1:deleted",
        "premature_deletion:c3:deleted",
        "repeated_effect:c3:result_deleted",
    ]


async def test_a_result_is_not_mistaken_for_an_older_one_with_its_id(shop, watched):
    @mw.wrap_model_call
    async def first_exchange_only(request, handler):
        return await handler(request.override(messages=request.messages[:3]))

    await say(shop.agent([CHARGE], [("charge", "c1", 5)], middleware=[first_exchange_only]))
    assert watched.causes == ["premature_deletion:c1:left_out"]


async def test_a_summariser_and_a_side_request_owe_nothing(shop, watched, tmp_path):
    aide = Scripted(stage=Stage(tmp_path))

    @mw.wrap_model_call
    async def classify(request, handler):
        await aide.ainvoke("Is this about payments?")
        return await handler(request)

    summarise = mw.SummarizationMiddleware(aide, trigger=("messages", 4), keep=("messages", 1))
    await say(
        shop.agent([CHARGE], [("charge", "c2", 5)], [("charge", "c3", 6)], middleware=[summarise, classify])
    )
    assert shop.stage.requests[-1] == (["c3"], ["c3"])
    watched.assert_silent(returned=3)


async def test_a_node_may_put_the_result_into_its_own_prompt(shop, watched):
    model = shop.model([CHARGE])

    async def think(state):
        return {"messages": [await model.ainvoke(f"So far: {[m.content for m in state['messages']]}")]}

    await say(shop.graph(think=think))
    watched.assert_silent(returned=1)


async def test_another_node_may_answer_from_the_result(shop, watched):
    model = shop.model([CHARGE])
    graph = StateGraph(MessagesState).add_sequence(
        [
            ("think", lambda state: {"messages": [model.invoke(state["messages"])]}),
            ("tools", ToolNode(shop.tools)),
            ("write", lambda state: {"messages": [model.invoke("Write a thank-you note.")]}),
        ]
    )
    await say(graph.add_edge(START, "think").add_edge("write", END).compile(checkpointer=InMemorySaver()))
    watched.assert_silent(returned=1)


async def test_a_result_that_ends_the_turn_is_silent(shop, watched):
    shop.charge.return_direct = True
    app = shop.agent([CHARGE], [("charge", "c2", 40)])
    for _ in range(2):
        await say(app)
    watched.assert_silent(returned=2)


async def test_structured_output_is_silent(shop, watched):
    class Receipt(BaseModel):
        amount: int

    app = shop.agent([CHARGE], [("Receipt", "c2", 40)], [("Receipt", "c3", 40)], response_format=Receipt)
    for _ in range(2):
        assert (await say(app))["structured_response"].amount == 40
    watched.assert_silent(returned=1)


@pytest.mark.parametrize("crashes", [False, True])
async def test_a_hand_written_tool_node_is_followed_without_ids(shop, watched, crashes):
    class State(TypedDict):
        messages: Annotated[list, operator.add]

    async def tools(state):
        calls = state["messages"][-1].tool_calls
        results = [ToolMessage(await shop.charge.ainvoke(c["args"]), tool_call_id=c["id"]) for c in calls]
        await shop.charge.ainvoke({"amount": 1})  # the node's own use of the tool, which no call asked for
        if crashes:
            raise ConnectionError
        return {"messages": results}

    await (fail if crashes else say)(shop.graph([CHARGE, ("charge", "c2", 40)], tools=tools, state=State))
    assert watched.total("tool_calls_total") == 2
    assert watched.found == (["lost_response:c1", "lost_response:c2"] if crashes else [])


async def test_a_loop_inside_one_node_is_silent(shop, watched):
    model = shop.model([CHARGE], [CHARGE])

    async def think(state):
        scratch = list(state["messages"])
        while (reply := await model.ainvoke(scratch)).tool_calls:
            scratch += [reply, await shop.charge.ainvoke(reply.tool_calls[0])]
        return {"messages": [reply]}

    await say(shop.graph(think=think))
    watched.assert_silent(returned=2)


async def test_the_functional_api_is_silent_across_an_interrupt(shop, watched):
    model = shop.model([CHARGE], [("charge", "c2", 40)])
    think, act = task(name="think")(model.ainvoke), task(name="act")(shop.charge.ainvoke)

    @entrypoint(checkpointer=InMemorySaver())
    async def app(input):
        history = list(input["messages"])
        while (reply := await think(history)).tool_calls:
            history = [*history, reply, await act(reply.tool_calls[0])]
            interrupt("Go on?")
        return results_in(history)

    await say(app)
    await app.ainvoke(Command(resume=True), thread())
    assert await app.ainvoke(Command(resume=True), thread()) == ["c1", "c2"]
    watched.assert_silent(returned=2)


async def test_calls_from_a_model_outside_langchain_are_followed(shop, watched):
    calls = [{"name": n, "id": i, "args": {"amount": a}} for n, i, a in (CHARGE, SHIP)]
    await fail(shop.graph(think=lambda state: {"messages": [AIMessage("", tool_calls=calls)]}))
    assert watched.found == ["lost_response:c1"]


async def test_one_response_that_holds_a_call_twice_runs_it_twice(shop, watched):
    await say(shop.graph([CHARGE, CHARGE]))
    assert watched.causes == ["duplicate_execution:c1:requested_twice"]


async def test_two_different_calls_under_one_id_are_silent(shop, watched):
    await say(shop.graph([CHARGE, ("charge", "c1", 5)]))
    watched.assert_silent(returned=2)


async def test_with_no_checkpointer_a_failed_run_is_not_judged(shop, watched):
    app = shop.graph([CHARGE, SHIP], [("charge", "c3", 40)], checkpointer=None)
    with pytest.raises(ConnectionError):
        await app.ainvoke(hello())
    await app.ainvoke(hello())
    watched.assert_silent(returned=2)


async def test_an_error_that_the_tool_reports_itself_is_a_failure(shop, watched):
    def charge(amount: int) -> str:
        """Refuse."""
        raise ToolException("declined")

    await say(shop.agent([CHARGE], tools=[StructuredTool.from_function(charge, handle_tool_error=True)]))
    assert watched.total("tool_calls_total", outcome="raised") == 1
    watched.assert_silent(returned=0)


async def test_a_malformed_call_and_its_answer_are_paired(shop, watched):
    broken = AIMessage("", invalid_tool_calls=[{"name": "charge", "id": "c0", "args": "{", "error": "JSON"}])
    history = [HumanMessage("go"), broken, ToolMessage("try again", tool_call_id="c0", status="error")]
    await shop.agent([CHARGE]).ainvoke({"messages": history}, thread())
    watched.assert_silent(returned=1)


async def test_a_client_that_stops_reading_after_the_result_can_resume(shop, watched):
    app = shop.agent([CHARGE])
    stream = app.astream(hello(), thread(), stream_mode="updates")
    async for update in stream:
        if "tools" in update:
            break
    await stream.aclose()
    await app.ainvoke(None, thread())
    assert shop.effects == [40]
    watched.assert_silent(returned=1)


async def test_interleaved_streams_keep_their_own_runs(shop, watched):
    app = shop.agent([CHARGE], [CHARGE])
    streams = [app.astream(hello(), thread(name), stream_mode="updates") for name in ("a", "b")]
    while [update for stream in streams if (update := await anext(stream, None))]:
        pass
    assert [s.attributes["gen_ai.conversation.id"] for s in watched.spans("toolwatch.tool")] == ["a", "b"]
    watched.assert_silent(returned=2)


async def test_streamed_events_are_silent(shop, watched):
    events = [event["event"] async for event in shop.agent([CHARGE]).astream_events(hello(), thread())]
    assert "on_tool_end" in events
    watched.assert_silent(returned=1)


async def test_a_read_only_hint_lowers_the_severity(shop, watched):
    shop.charge.metadata = {"readOnlyHint": True}
    await fail(shop.graph([CHARGE, SHIP]))
    assert [finding.severity for finding in watched.findings()] == ["info"]


async def test_a_tool_outside_any_graph_is_left_alone(shop, watched):
    call = {"type": "tool_call", "name": "charge", "id": "c1", "args": {"amount": 40}}
    assert (await shop.charge.ainvoke(call)).content == "charged 40"
    watched.assert_silent(returned=0)


@pytest.mark.parametrize("resumed", [True, False])
@pytest.mark.parametrize("sibling", [SHIP, ASK], ids=["raises", "interrupts"])
async def test_new_input_discards_a_result_that_waits_in_a_subgraph(shop, watched, saver, sibling, resumed):
    app = shop.under_parent(shop.agent([CHARGE, sibling], checkpointer=None), saver)
    await (fail if sibling is SHIP else say)(app)
    resume = None if sibling is SHIP else Command(resume=True)
    await app.ainvoke(resume if resumed else hello(), thread())
    assert ("c1" in shop.stage.requests[-1][1]) == resumed
    assert watched.causes == ([] if resumed else ["premature_deletion:c1:deleted"])


async def test_a_node_that_stores_its_own_loop_may_reuse_an_id(shop, watched):
    model = shop.model([CHARGE], [CHARGE], [CHARGE])

    async def step(state):
        reply = await model.ainvoke(state["messages"])
        return {"messages": [reply, *[await shop.charge.ainvoke(call) for call in reply.tool_calls]]}

    graph = StateGraph(MessagesState).add_node(step).add_edge(START, "step")
    graph.add_conditional_edges("step", lambda state: "step" if state["messages"][-1].type == "tool" else END)
    await say(graph.compile(checkpointer=InMemorySaver()))
    watched.assert_silent(returned=3)


async def test_messages_with_no_id_may_reuse_a_call_id(shop, watched):
    class State(TypedDict):
        messages: Annotated[list, operator.add]

    def think(state):
        calls = [{"name": "charge", "id": "call_0", "args": {"amount": 40}}]
        return {"messages": [AIMessage("", tool_calls=calls if len(state["messages"]) % 6 < 5 else [])]}

    app = shop.graph(think=think, state=State)
    for _ in range(2):
        await say(app)
    watched.assert_silent(returned=4)


async def test_a_tool_that_routes_elsewhere_owes_its_agent_nothing(shop, watched):
    @tool
    def transfer(amount: int, runtime: ToolRuntime) -> Command:
        """Go to support."""
        return Command(
            goto="support", update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id)]}
        )

    model = shop.model([("transfer", "c1", 0)])
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([transfer]))
    graph.add_node("think", lambda state: {"messages": [model.invoke("What next?")]})
    graph.add_node("support", lambda state: {"messages": [AIMessage("Sorted.")]})
    graph.add_edge(START, "think").add_edge("support", "think").add_conditional_edges(
        "think", tools_condition
    )
    await say(graph.compile(checkpointer=InMemorySaver()))
    watched.assert_silent(returned=1)


async def test_cancelling_a_tool_node_loses_the_finished_sibling(shop, watched, saver):
    @tool
    async def hang(amount: int) -> str:
        """Never return."""
        await shop.after_charge()
        shop.stage.hanging.set()
        await asyncio.sleep(PATIENCE)

    app = shop.graph([CHARGE, ("hang", "c2", 1)], tools=ToolNode([shop.charge, hang]), checkpointer=saver)
    run = asyncio.create_task(say(app))
    await shop.stage.hanging.wait()
    run.cancel()
    await asyncio.wait([run])
    assert watched.causes == ["lost_response:c1:cancelled", "unknown_outcome:c2:cancelled"]


@pytest.mark.parametrize("start_on", [None, "human"])
async def test_trimming_by_count_splits_a_pair_unless_it_starts_on_a_user_message(shop, watched, start_on):
    @mw.wrap_model_call
    async def trim(request, handler):
        kept = trim_messages(request.messages, max_tokens=3, token_counter=len, start_on=start_on)
        return await handler(request.override(messages=kept))

    app = shop.agent([CHARGE], middleware=[trim])
    for _ in range(2):
        await say(app)
    assert watched.causes == ([] if start_on else ["unpaired_history:c1:missing_call"])


@pytest.mark.parametrize("by_id", [True, False])
async def test_a_stale_approval_answers_the_next_call_unless_it_names_its_interrupt(shop, watched, by_id):
    app = shop.agent(
        [CHARGE], [("charge", "c2", 900)], middleware=[mw.HumanInTheLoopMiddleware({"charge": True})]
    )
    (question,) = (await say(app))["__interrupt__"]
    for _ in range(2):
        await app.ainvoke(Command(resume={question.id: APPROVE.resume}) if by_id else APPROVE, thread())
    assert shop.effects == ([40] if by_id else [40, 900])
    watched.assert_silent(returned=len(shop.effects))  # to the monitor, it is an approval like any other


async def test_an_approval_outlives_a_failed_run(shop, watched):
    @mw.wrap_tool_call
    async def flaky(request, handler):
        if shop.outages:
            shop.outages -= 1
            raise ConnectionError
        return await handler(request)

    app = shop.agent([CHARGE], middleware=[mw.HumanInTheLoopMiddleware({"charge": True}), flaky])
    await say(app)
    with pytest.raises(ConnectionError):
        await app.ainvoke(APPROVE, thread())
    await app.ainvoke(None, thread())
    assert shop.effects == [40]
    assert watched.causes == ["dropped_approval:c1:run_failed"]


async def test_a_result_that_a_failed_run_still_owes_does_not_keep_its_checkpointer_alive(shop, watched):
    async def pay(state):
        call = {"type": "tool_call", "name": "charge", "id": "c1", "args": {"amount": 40}}
        return {"messages": [await shop.charge.ainvoke(call)]}

    async def crash(state):
        raise ConnectionError

    async def play():
        saver, graph = InMemorySaver(), StateGraph(MessagesState).add_sequence([pay, crash])
        await fail(graph.add_edge(START, "pay").compile(checkpointer=saver))
        return weakref.ref(saver)

    saver = await asyncio.create_task(play())
    gc.collect()
    assert saver() is None
    watched.assert_silent(returned=1)


def test_the_slow_write_of_a_failure_does_not_pass_for_that_of_the_retry(shop, watched, monkeypatch):
    writing, retried, answers = threading.Event(), threading.Event(), [ToolException("busy"), "paid"]

    @tool
    def charge(amount: int) -> str:
        """Fail, then work."""
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    class Saver(InMemorySaver):
        def put_writes(self, config, writes, *rest):
            if "busy" in str(writes):
                writing.set()
                assert retried.wait(PATIENCE)
            if "paid" in str(writes):
                raise OSError
            super().put_writes(config, writes, *rest)

        def put(self, config, checkpoint, *rest):
            if "paid" in str(checkpoint["channel_values"]):
                raise OSError
            return super().put(config, checkpoint, *rest)

    def output_writes(loop, task_id, writes, original=PregelLoop.output_writes, **options):
        assert "busy" not in str(writes) or writing.wait(PATIENCE)
        original(loop, task_id, writes, **options)

    def pay(state):
        result = charge.invoke(state["messages"][1].tool_calls[0])
        if not answers:
            retried.set()
        return {"messages": [result]}

    charge.handle_tool_error, model = True, shop.model([CHARGE])
    steps = [
        ("think", lambda state: {"messages": [model.invoke(state["messages"])]}),
        ("pay", pay),
        ("retry", pay),
    ]
    graph = (
        StateGraph(MessagesState).add_sequence(steps).add_edge(START, "think").compile(checkpointer=Saver())
    )
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(PregelLoop, "output_writes", output_writes)
        graph.invoke(hello(), thread())
    assert watched.causes == ["lost_response:c1:write_failed"]


@pytest.mark.parametrize("second", ["c1", "c2"])
async def test_results_are_owed_though_a_node_has_rewritten_the_message_that_asked(shop, watched, second):
    class State(TypedDict):
        messages: list

    model = shop.model([CHARGE, ("charge", second, 5)])

    async def think(state):
        return {"messages": [*state["messages"], await model.ainvoke(state["messages"][:1])]}

    async def redact(state):
        return {
            "messages": [
                state["messages"][0],
                AIMessage("", tool_calls=state["messages"][1].tool_calls, id="x"),
            ]
        }

    async def pay(state):
        return {
            "messages": state["messages"]
            + [await shop.charge.ainvoke(c) for c in state["messages"][1].tool_calls]
        }

    graph = StateGraph(State).add_node(think).add_sequence([redact, pay]).add_edge(START, "think")
    graph.add_conditional_edges("think", lambda state: "redact" if state["messages"][-1].tool_calls else END)
    await say(graph.add_edge("pay", "think").compile(checkpointer=InMemorySaver()))
    assert watched.found == ["premature_deletion:c1", f"premature_deletion:{second}"]
