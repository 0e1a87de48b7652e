"""Counts the calls that a gRPC client loses when it is told, again and again, to leave its connection.

goaways.py serve PORT            a plain server
goaways.py restart PORT          plain servers, each of which stops gracefully once the next one listens
goaways.py call PORT SECONDS N   a client with grpc.enable_retries at N. It prints its counts as JSON
"""

import json
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc  # type: ignore[import-untyped]

CHANNELS = 8
PERIOD = 0.004
SERVER_LIFE = 0.3
LONGEST_RUN = 900
ADDRESS = f"127.0.0.1:{sys.argv[2]}"


def start_server() -> Any:
    def name_peer(_request: bytes, context: Any) -> bytes:
        return str(context.peer()).encode()

    methods = {"Peer": grpc.unary_unary_rpc_method_handler(name_peer)}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("Work", methods)])
    server.add_insecure_port(ADDRESS)
    server.start()
    return server


def serve() -> None:
    server = start_server()
    server.wait_for_termination(LONGEST_RUN)


def restart() -> None:
    server = start_server()
    for _ in range(int(LONGEST_RUN / SERVER_LIFE)):
        time.sleep(SERVER_LIFE)
        server, old = start_server(), server
        old.stop(10).wait()


def call_at_a_steady_pace(counts: Counter[str], until: float) -> None:
    options = [("grpc.enable_retries", int(sys.argv[4])), ("grpc.use_local_subchannel_pool", 1)]
    channel = grpc.insecure_channel(ADDRESS, options)
    method = channel.unary_unary("/Work/Peer")
    peer = method(b"", wait_for_ready=True, timeout=30)
    due = time.monotonic()
    while due < until:
        due += PERIOD
        time.sleep(max(0, due - time.monotonic()))
        try:
            answer = method(b"", timeout=10)
        except grpc.RpcError as error:
            counts["raced" if "GOAWAY received" in error.details() else "failed otherwise"] += 1
            print(error.details(), file=sys.stderr)
        else:
            counts["moves"] += answer != peer
            peer = answer


def call() -> None:
    until = time.monotonic() + int(sys.argv[3])
    counts: list[Counter[str]] = [Counter() for _ in range(CHANNELS)]
    threads = [threading.Thread(target=call_at_a_steady_pace, args=[each, until]) for each in counts]
    for thread in threads:
        thread.start()
        time.sleep(PERIOD / CHANNELS)
    for thread in threads:
        thread.join()
    print(json.dumps(sum(counts, Counter[str]())))


{"serve": serve, "restart": restart, "call": call}[sys.argv[1]]()
