"""Reads clips on threads, ahead of the loop that takes them."""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future

from vidinfer._clips import RandomClip
from vidinfer._errors import InputError
from vidinfer._threads import Pool

Results = list[RandomClip | InputError]

# A request lasts as long as its slowest clip, so the clips are divided among several requests that overlap.
_REQUESTS = 4
# A request's clips are converted in one launch, and share its memory.
_MAX_CLIPS_IN_A_REQUEST = 32
# By default, this many clips are read ahead, which is a large batch. Fewer are read if they take more than the bytes.
_CLIPS_AHEAD, _BYTES_AHEAD = 128, 1 << 30
_ELEMENT_BYTES = {"u8": 1, "f16": 2, "bf16": 2, "f32": 4}


def read_ahead(
    read: Callable[[Sequence[int]], Results],
    numbers: Sequence[int],
    jobs: int,
    prefetch: int | None,
) -> Generator[RandomClip | InputError, None, None]:
    """Yields the clips in order. About `jobs` are read at once, until `prefetch` are ready or being read."""
    jobs = min(jobs, prefetch or jobs)
    per_request = min(math.ceil(jobs / _REQUESTS), _MAX_CLIPS_IN_A_REQUEST)
    requests = deque(numbers[at : at + per_request] for at in range(0, len(numbers), per_request))
    ahead: deque[Future[Results]] = deque()
    # With twice the jobs queued, a slow request leaves no thread idle.
    wanted = prefetch or 2 * jobs
    pool = Pool(math.ceil(jobs / per_request))

    def top_up() -> None:
        while requests and len(ahead) * per_request < wanted:
            ahead.append(pool.submit(read, requests.popleft()))

    try:
        top_up()
        while ahead:
            clips = ahead.popleft().result()
            wanted = prefetch or max(2 * jobs, _clips_that_fit(clips))
            top_up()
            yield from clips
    finally:
        pool.close()


def _clips_that_fit(clips: Results) -> int:
    batches = [clip.batch for clip in clips if isinstance(clip, RandomClip)]
    largest = max((math.prod(batch.shape) * _ELEMENT_BYTES[batch.dtype] for batch in batches), default=_BYTES_AHEAD)
    return min(_BYTES_AHEAD // largest, _CLIPS_AHEAD)
