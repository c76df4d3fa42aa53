"""A Dask cluster for tests and benchmarks. It listens on loopback alone, and serves no web page."""

import logging

from distributed import Nanny, Scheduler, SpecCluster, Worker


class _WithoutHttp:
    """Even with its dashboard off, each of Dask's servers would open the dashboard's port for status pages."""

    def start_http_server(self, *_, **__):
        pass


class _Scheduler(_WithoutHttp, Scheduler):
    pass


class _Worker(_WithoutHttp, Worker):
    pass


def loopback_cluster(n_workers: int) -> SpecCluster:
    """Each worker is a process with one thread, which is started again if it dies."""
    place = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard": False}
    worker = {**place, "worker_class": _Worker, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
    return SpecCluster(
        workers={name: {"cls": Nanny, "options": worker} for name in range(n_workers)},
        scheduler={"cls": _Scheduler, "options": {**place, "port": 0}},
        silence_logs=logging.ERROR,
    )
