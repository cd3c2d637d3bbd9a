"""The threads behind `run_async`. They start on first use, and anew in a forked child."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from concurrent.futures import Executor

Callback: TypeAlias = Callable[[list[Any], Any, str], object]


@functools.cache
def _executor() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and seldom needed

    return ThreadPoolExecutor(thread_name_prefix="ferrule")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)


def start(run: Callable[[], list[Any]], callback: Callback, user_data: object) -> None:
    """Call `run` on another thread, and then `callback` with what came of it."""
    _executor().submit(_run_and_report, run, callback, user_data)


def _run_and_report(run: Callable[[], list[Any]], callback: Callback, user_data: object) -> None:
    try:
        outputs, message = run(), ""
    except Exception as error:
        outputs, message = [], str(error) or repr(error)
    try:
        callback(outputs, user_data, message)
    except Exception as error:  # nobody waits for the result, so it would vanish
        sys.excepthook(type(error), error, error.__traceback__)
