"""Run independent pieces of numerical work on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from catloop.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # loads the BLAS that numba calls, so that it is found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def run_all(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    n_jobs: int = -1,
) -> list[Result]:
    """Return the results in order. They do not depend on the number of threads."""
    from joblib import effective_n_jobs

    pool = ThreadPoolExecutor(effective_n_jobs(n_jobs))
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            results = pool.map(work, items)
            return list(track(results, len(items), label) if label else results)
    finally:
        pool.shutdown(cancel_futures=True)
