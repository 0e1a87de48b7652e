"""A WebSocket server that exits at once on SIGTERM, and clients that talk to it every 3 s."""

import asyncio
import itertools
import os
import signal
import sys

from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed


async def echo(socket: ServerConnection) -> None:
    async for message in socket:
        await socket.send(message)


async def run_server() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    await (await serve(echo, "0.0.0.0", 8080)).serve_forever()


async def talk(messages: int) -> None:
    """Prints `open`, and then `done` or the code that it was closed with."""
    async with connect("ws://app:8080") as socket:
        print("open", flush=True)
        try:
            for _ in itertools.repeat(None, messages):
                await socket.send("hello")
                await socket.recv()
                await asyncio.sleep(3)
            print("done", flush=True)
        except ConnectionClosed:
            print(socket.close_code, flush=True)


async def run_clients(clients: int, messages: int) -> None:
    await asyncio.gather(*(talk(messages) for _ in range(clients)))


asyncio.run(run_server() if sys.argv[1] == "serve" else run_clients(*map(int, sys.argv[2:])))
