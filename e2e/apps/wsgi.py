"""A WSGI app for gunicorn, with the fixture's routes: /work?ms=N, /metrics and any other for health."""

import socket
import time
from collections.abc import Iterable
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

# The histogram brings the page to some kilobytes, as a real app's is.
METRICS = "".join(f'work_seconds_bucket{{le="{bound}"}} 0\n' for bound in range(1, 101))


def application(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    millis = parse_qs(request["QUERY_STRING"]).get("ms", ["0"])[0]
    time.sleep(int(millis) / 1000)
    body = (METRICS if request["PATH_INFO"] == "/metrics" else "done\n").encode()
    headers = [("content-type", "text/plain"), ("content-length", str(len(body))), ("x-pod", socket.gethostname())]
    start_response("200 OK", headers)
    return [body]
