"""Progress for long commands: a line for each step, and on a terminal a clock while it runs."""

import time
from typing import Self

from rich import progress
from rich.console import Console


class Progress:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, soft_wrap=True)
        self._started = time.monotonic()
        self._clock = progress.Progress(
            progress.SpinnerColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._clock.add_task("", total=None)

    def __enter__(self) -> Self:
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._clock.stop()

    def step(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        self._console.print(f"[{minutes}:{seconds:02}] {text}")
        self._clock.reset(self._task)

    def detail(self, text: str) -> None:
        self._console.print(f"         {text}", style="dim")
