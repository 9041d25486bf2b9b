"""Spreading work over this computer's cores, or over a dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rebarlab.errors import InputError

CONNECT_TIMEOUT_S = 10


@contextmanager
def all_cores(scheduler: str | None = None) -> Iterator[None]:
    """Within the block, `joblib.Parallel()` uses every core, or the cluster's workers."""
    import joblib

    with ExitStack() as stack:
        if scheduler is not None:
            try:
                import distributed

                client = distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_S)  # type: ignore[no-untyped-call]
            except ImportError as error:
                raise InputError('--scheduler needs dask: pip install ".[cluster]"') from error
            except (OSError, ValueError) as error:
                raise InputError(f"no dask scheduler answers at {scheduler}: check the address") from error
            stack.enter_context(client)
        stack.enter_context(joblib.parallel_config(backend="dask" if scheduler else "loky", n_jobs=-1))
        yield
