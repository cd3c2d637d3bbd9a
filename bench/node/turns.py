"""Lets programs that time themselves meet the same machine.

A shared machine's speed drifts within seconds, by more than the programs differ. So they take short
turns, and between its turns each is suspended. A median ignores the one call that a turn cuts.
"""

import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

TURN_SECONDS = 0.15


def share_machine(commands: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Runs the commands to their ends, never two at once, and returns what each printed."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        children = []
        for name, command in commands.items():
            with (scratch / name).open("w") as printed:
                child = stack.enter_context(subprocess.Popen(command, stdout=printed))
            stack.callback(child.kill)
            child.send_signal(signal.SIGSTOP)
            children.append(child)
        while unfinished := [child for child in children if child.poll() is None]:
            for child in unfinished:
                child.send_signal(signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                child.send_signal(signal.SIGSTOP)
        for child in children:
            if child.returncode:
                raise subprocess.CalledProcessError(child.returncode, child.args)
        return {name: (scratch / name).read_text() for name in commands}
