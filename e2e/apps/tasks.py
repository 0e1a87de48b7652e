"""A Celery task that counts its starts and its ends in Redis."""

import time

from celery import Celery  # type: ignore[import-untyped]
from redis import Redis

app = Celery(broker="redis://registry:6379")
app.conf.task_acks_late = True


def work(seconds: int) -> None:
    counters = Redis("registry")
    counters.incr("started")
    time.sleep(seconds)
    counters.incr("finished")


app.task(work, name="work")
