"""Progress bars for long calls into the core."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback for the finished share of a pass, shown once the call has run a second."""
    from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        total=1.0, desc=description, delay=_DELAY_SECONDS, bar_format=layout, miniters=0
    ) as bar:
        yield lambda share: bar.update(share - bar.n)
        # The core's last report comes before its end, and a notebook shows a short bar as failed.
        bar.n = bar.total
