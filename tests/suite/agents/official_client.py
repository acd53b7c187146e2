"""Drives a gated run with the official MCP client. Arguments: its mode, and the server's settings."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from mcp import Client, StdioServerParameters


async def drive(client: Client, listens: bool) -> None:
    async def call(name: str, **arguments: Any) -> Any:
        # The client holds each result against the tool's output schema.
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result
        return result.structured_content

    task = (await call("list_tasks"))["tasks"][0]["path"]
    assert (await call("validate", task=task))["ok"]
    run_id = (await call("start_run", pipeline="optimize", task_path=task))["runId"]
    run = (await call("wait_run", runId=run_id, until="waiting"))["run"]
    assert (await call("list_waiting"))["waiting"][0]["runId"] == run_id

    uri = f"step-engineer://runs/{run_id}"
    answer = {
        "promptId": run["waiting_prompt_id"],
        "kind": "artifact_backed",
        "decision": "accept",
    }
    async with AsyncExitStack() as stack:
        listening = client.listen(resource_subscriptions=[uri]) if listens else None
        updates = await stack.enter_async_context(listening) if listening else None
        await call("answer_gate", runId=run_id, stageId="review", answer=answer)
        if updates:
            assert uri in repr(await anext(aiter(updates)))

    assert (await call("wait_run", runId=run_id, until="terminal"))["run"]["accepted"]
    assert (
        "+50"
        in (await call("read_artifact", runId=run_id, path="accepted.patch"))["content"]
    )
    assert (await call("get_optimization_result", run_id=run_id))[
        "verdict"
    ] == "improved"
    for name in ("list_stage_events", "get_stage_verification", "get_envelope"):
        assert "improved" in json.dumps(
            await call(name, runId=run_id, stageId="validate")
        )
    for name in ("list_runs", "list_pipelines", "get_health"):
        assert await call(name)
    assert "succeeded" in repr(await client.read_resource(uri))
    assert (await client.call_tool("get_run", {"runId": "missing"})).is_error


async def main(mode: str, settings: dict[str, Any]) -> None:
    async with (
        asyncio.timeout(240),
        httpx2.AsyncClient(headers=settings.get("headers"), timeout=240) as http,
    ):
        server = (
            streamable_http_client(settings["url"], http_client=http)
            if "url" in settings
            else StdioServerParameters(**settings, env=dict(os.environ))
        )
        async with Client(server, mode=mode) as client:
            await drive(client, listens=mode != "legacy")


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
