"""A gRPC server that exits at once or stops gracefully on SIGTERM, and a client of it that never retries."""

import json
import os
import signal
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc  # type: ignore[import-untyped]

STREAM_SECONDS = int(sys.argv[2]) if len(sys.argv) > 2 else 20
LONGEST_RUN = 900
POD = socket.gethostname().encode()


def unary(_request: bytes, _context: object) -> bytes:
    time.sleep(0.1)
    return POD


def echo(requests: Iterator[bytes], _context: object) -> Iterator[bytes]:
    return (POD for _ in requests)


def start_server(handler: Callable[[bytes, object], bytes]) -> grpc.Server:
    methods = {
        "Unary": grpc.unary_unary_rpc_method_handler(handler),
        "Echo": grpc.stream_stream_rpc_method_handler(echo),
    }
    server = grpc.server(ThreadPoolExecutor(64), [grpc.method_handlers_generic_handler("Work", methods)])
    server.add_insecure_port("0.0.0.0:8080")
    server.start()
    return server


def serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    start_server(unary).wait_for_termination()


def serve_gracefully() -> None:
    """After SIGTERM, stops during the next unary call, or after 5 s if none comes.

    gRPC's own stop cancels a call that has arrived and has no handler yet. A client that calls in turn has no such call
    while it waits for an answer.
    """
    terminated = threading.Event()

    def stop_if_terminated(request: bytes, context: object) -> bytes:
        if terminated.is_set():
            server.stop(LONGEST_RUN)
        return unary(request, context)

    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    server = start_server(stop_if_terminated)
    terminated.wait()
    time.sleep(5)
    server.stop(LONGEST_RUN).wait()


def paced() -> Iterator[bytes]:
    for _ in range(STREAM_SECONDS):
        time.sleep(1)
        yield b"more"


class Client:
    """Counts the outcomes of the calls on one channel."""

    def __init__(self) -> None:
        self.channel = grpc.insecure_channel("app:8080", [("grpc.enable_retries", 0)])
        grpc.channel_ready_future(self.channel).result()
        self.outcomes: Counter[str] = Counter()
        self.lock = threading.Lock()

    def count(self, attempt: Callable[[], str]) -> None:
        try:
            outcome = attempt()
        except grpc.RpcError as error:
            outcome = f"failed: {error.code()} {error.details()}"
        with self.lock:
            self.outcomes[outcome] += 1

    def count_in_background(self, attempt: Callable[[], str]) -> None:
        threading.Thread(target=self.count, args=[attempt]).start()

    def print_counts(self) -> None:
        with self.lock:
            print(json.dumps(self.outcomes), flush=True)

    def unary(self) -> str:
        return f"unary {self.channel.unary_unary('/Work/Unary')(b'', timeout=60).decode()}"

    def begin_stream(self) -> grpc.Call:
        return self.channel.stream_stream("/Work/Echo")(paced(), timeout=90)


def read_stream(stream: Iterator[bytes]) -> str:
    answers = list(stream)
    return f"stream {answers[0].decode()}" if len(answers) == STREAM_SECONDS else "failed: a short stream"


def call() -> None:
    """Begins 20 calls a second, whatever becomes of them."""
    client = Client()
    for tick in range(LONGEST_RUN * 20):
        client.count_in_background((lambda: read_stream(client.begin_stream())) if tick % 40 == 0 else client.unary)
        if tick % 20 == 0:
            client.print_counts()
        time.sleep(0.05)


def call_in_turn() -> None:
    """Begins each call only once the server has answered the last, or begun to. Streams still overlap."""
    client = Client()
    for _ in range(LONGEST_RUN // 2):
        stream = client.begin_stream()
        client.count_in_background(partial(read_stream, stream))
        stream.initial_metadata()
        for _ in range(7):
            client.count(client.unary)
            time.sleep(0.05)
        client.print_counts()


modes = {"serve": serve, "serve-gracefully": serve_gracefully, "call": call, "call-in-turn": call_in_turn}
modes[sys.argv[1]]()
