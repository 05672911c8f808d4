"""A process that Blender starts and never waits for."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

from ..errors import UserError
from ..user_folder import user_folder

LOG_TAIL_BYTES = 8000


class Child:
    def __init__(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        self.name = name
        """As a message's first words."""
        # A file, because a pipe that nobody drains would block the child.
        self.log = tempfile.TemporaryFile(dir=user_folder())  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                command,
                env=environment | {"PYTHONIOENCODING": "utf-8:replace"},
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                bufsize=0,
            )
        except OSError as error:
            self.log.close()
            raise UserError(f"{name}'s program, {command[0]}, cannot be run: {error.strerror}.") from error

    def send(self, request: dict[str, Any]) -> None:
        # The pipe is broken only if the process is dead, and the next poll says why it is.
        with suppress(OSError):
            self.process.stdin.write(json.dumps(request).encode() + b"\n")

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def last_words(self) -> str:
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        return self.log.read().decode(errors="replace").strip()

    def cause_of_death(self) -> str:
        tail = self.last_words()
        print(tail, file=sys.stderr)
        if self.process.returncode < 0:
            return f"It was ended by signal {-self.process.returncode}; memory may have run out."
        return tail.splitlines()[-1] if tail else f"Its exit status was {self.process.returncode}."

    def stop(self) -> None:
        # Leaving the block closes the pipe and reaps the process.
        with self.process, self.log:
            self.process.kill()
