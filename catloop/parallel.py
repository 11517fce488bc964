"""Run independent pieces of numerical work on all cores, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from catloop.errors import StateError, missing_extra
from catloop.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_worker = ContextVar("is_worker", default=False)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
CONNECT_SECONDS = 30


@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Send the work that is marked `remote` to this Dask client's workers."""
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)


@contextmanager
def connected_to(address: str | None) -> Iterator[None]:
    """Use the Dask scheduler at `address`, unless there is none or a flow has connected already."""
    if not address or _cluster.get():
        yield
        return
    with missing_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StateError(f"The Dask scheduler of [compute] does not answer: {error}") from None
    with client, on_cluster(client):
        yield


def _run_remotely(work: Callable[[Item], Result], item: Item) -> Result:
    """As a thread here would, so that the results are the same."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        _become_worker()
        return work(item)


def _submitted(
    client: Any, work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    import cloudpickle

    # As a task, and not as scattered data, the scheduler can rebuild it when a worker dies.
    shared = client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
    futures = [client.submit(_run_remotely, shared, item, pure=False) for item in items]
    return (future.result() for future in futures)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # loads the BLAS that numba calls, so that it is found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep linear algebra to one thread, for work that is already spread over the cores."""
    with nullcontext() if _is_worker.get() else _thread_pools().limit(limits=1, user_api="blas"):
        yield


def _become_worker() -> None:
    _is_worker.set(True)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def run_all(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    n_jobs: int = -1,
    remote: bool = False,
) -> list[Result]:
    """Return the results in order. They do not depend on the number of threads."""
    from joblib import effective_n_jobs

    if remote and (client := _cluster.get()) and not _is_worker.get():
        results = _submitted(client, work, items)
        return list(track(results, len(items), label) if label else results)
    if _is_worker.get() or n_jobs == 1 or len(items) == 1:
        return [work(item) for item in (track(items, len(items), label) if label else items)]
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 0
    pool = ThreadPoolExecutor(effective_n_jobs(n_jobs), initializer=_become_worker)
    try:
        with one_blas_thread():
            results = pool.map(work, items)
            return list(track(results, len(items), label) if label else results)
    finally:
        pool.shutdown(cancel_futures=True)
        if torch:
            torch.set_num_threads(threads)
