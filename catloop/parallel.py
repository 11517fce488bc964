"""Run independent pieces of numerical work on all cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from catloop.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_worker = ContextVar("is_worker", default=False)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # loads the BLAS that numba calls, so that it is found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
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
) -> list[Result]:
    """Return the results in order. They do not depend on the number of threads."""
    from joblib import effective_n_jobs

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
