"""Independent pieces of work, spread over the cores that torch may use."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch

MOST_THREADS = 4
"""Each holds one piece's working memory, and more would mostly wait for the interpreter's lock."""
_NAME = "geodesic-worker"


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Yield what `map` would, working only a few items ahead of the caller.

    The work runs in the caller's autograd modes, and no setting of the process is changed. Within
    another such pool the cores are taken already, so there it is plain `map`.
    """
    count = min(torch.get_num_threads(), MOST_THREADS, len(items))
    if count < 2 or threading.current_thread().name.startswith(_NAME):
        yield from map(work, items)
        return
    is_inference, has_gradients = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def run(item: Item) -> Result:
        with torch.inference_mode(is_inference), torch.set_grad_enabled(has_gradients):
            return work(item)

    pool, pending = ThreadPoolExecutor(count, _NAME), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(run, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
