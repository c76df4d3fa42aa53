"""Passes as Dask graphs. Dask schedules them, and repeats the work of a worker that dies."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import dask
from dask.callbacks import Callback

from lrstats.core.errors import DataError
from lrstats.core.progress import progress
from lrstats.core.source import Source, total
from lrstats.core.threads import on_this_thread
from lrstats.io.allocator import reusing_memory
from lrstats.io.stream import Pieces, Steps, Stream, Work

U = TypeVar("U")

_FAN_IN = 16
_MOST_TICKS = 50


class DaskPieces(Pieces):
    """Delayed pieces, which have a length. They are computed by `client`, or else by Dask's current scheduler."""

    def __init__(self, pieces: Sequence[Any], client: Any = None, subject: str = "the data") -> None:
        super().__init__(pieces, subject)
        self.client = client
        self._rows: int | None = None

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps({**vars(self), "client": None})  # The caller's graph may hold lambdas.

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def sum(self, steps: Steps, function: Callable[[Any], U]) -> U:
        def add_up(piece: Any) -> tuple[int, Any]:
            return len(piece), steps.run(piece, lambda chunks: total(map(function, chunks)))

        level = leaves = applied(add_up, self.pieces)
        while len(level) > 1:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [dask.delayed(total, pure=False)(group) for group in groups]
        ((rows, result),) = self._compute(level, leaves, self._next_pass())
        if self._rows not in (None, rows):
            raise DataError(
                f"The data had {self._rows:,} rows when the job began, and now have {rows:,}. "
                "Keep them unchanged while a fit is in use, or persist() them first."
            )
        self._rows = rows
        return result

    def regroup(
        self, steps: Steps, split: Callable[[Any], Sequence[Any]], count: int, finish: Callable[[list[Any]], U]
    ) -> list[U]:
        def divide(chunks: Any) -> list[list[Any]]:
            shares = list(map(split, chunks))
            return [[own[position] for own in shares] for position in range(count)]

        divided = applied(partial(steps.run, work=divide), self.pieces)
        groups = [[piece[position] for piece in divided] for position in range(count)]
        results = applied(lambda group: finish([share for piece in group for share in piece]), groups)
        return self._compute(results, [*divided, *results], self._next_pass())

    def kept(self, steps: Steps, work: Work) -> Source[Any]:
        made = applied(partial(steps.run, work=work), self.pieces)
        description, client = self._next_pass(), self._client()
        held = dask.persist(*made) if client is None else client.persist(made)
        if client is not None:
            self._compute([], held, description)
        return Stream(DaskPieces(held, self.client, "a sample"), Steps((iter,)))

    def _client(self) -> Any:
        client = self.client or getattr(dask.base.get_scheduler(), "__self__", None)
        if client is not None and client.status != "running":
            raise _closed()
        return client

    def _compute(self, wanted: Sequence[Any], watched: Sequence[Any], description: str) -> list[Any]:
        """Compute some tasks, with a bar that follows others."""
        client = self._client()
        if client is None:
            keys = {task.key for task in watched}
            with progress(description, len(keys)) as advance:
                callback = Callback(posttask=lambda key, *_: advance(key in keys))
                try:
                    return list(dask.compute(*wanted, callbacks=[callback._callback]))
                except ValueError as error:
                    raise _closed() if "Missing dependency" in str(error) else error from None
        from distributed import as_completed
        from distributed.client import FutureCancelledError

        size = -(-len(watched) // _MOST_TICKS)
        # A tick has no value, so that the results that it waits for can be dropped as soon as they are merged.
        ticks = [dask.delayed(len, pure=False)(watched[at : at + size]) for at in range(0, len(watched), size)]
        futures = client.compute([*wanted, *ticks], optimize_graph=False)
        try:
            with progress(description, len(ticks)) as advance:
                for tick in as_completed(futures[len(wanted) :], loop=client.loop):
                    if tick.status != "finished":
                        tick.result()
                    advance(1)
                return client.gather(futures[: len(wanted)])
        except FutureCancelledError:
            raise _closed() from None
        finally:
            for future in futures:  # After an error or Ctrl-C, the scheduler then drops what is left.
                future.release()


def literal(value: Any) -> Any:
    """A value as one node of a graph, which Dask neither searches nor hashes."""
    return dask.delayed(value, pure=False, traverse=False)


def applied(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """The function travels to each worker once, however many items it has."""
    shared, call = literal([function]), dask.delayed(_call, pure=False)
    return [call(shared, item) for item in items]


def _call(function: list[Callable[[Any], Any]], item: Any) -> Any:
    with on_this_thread(), reusing_memory():
        return function[0](item)


def _closed() -> DataError:
    return DataError(
        "The Dask cluster that held these data is closed or has lost them. Keep its Client open for as long as you "
        "use the fit: printing, tests() and glance() pass over the data again."
    )
