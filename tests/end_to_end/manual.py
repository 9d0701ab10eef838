"""Follows a page of the manual as a reader would: `python -m tests.end_to_end.manual PAGE FOLDER`.

A fenced block whose first line is a comment with a file's name is saved as that file. Other `sh` and `python` blocks
are run. A block that ends with `seqarena serve` stands for a second terminal, and runs until the next such block.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r"# ([\w/-]+\.\w+)\n")
_EXPORT = re.compile(r"^export (\w+)=(\S+)$", re.MULTILINE)
_SERVE = re.compile(r"^seqarena serve .*\n\Z", re.MULTILINE)


def follow(text, folder, programs=Path(sys.executable).parent):
    """Yield each block that ran, with all that it printed. `programs` holds the `seqarena` and `python` to use."""
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    options = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with ExitStack() as terminal:
        for language, block in FENCED.findall(text):
            if file := _FILE.match(block):
                (folder / file[1]).parent.mkdir(parents=True, exist_ok=True)
                (folder / file[1]).write_text(block)
            elif language == "sh" and _SERVE.search(block) and "--export-config" not in block:
                environment |= _EXPORT.findall(block)
                terminal.close()
                yield block, terminal.enter_context(_server(_SERVE.sub(r"exec \g<0>", block), options))
            elif language in ("sh", "python"):
                environment |= _EXPORT.findall(block)
                command = ["bash", "-e", "-o", "pipefail", "-c"] if language == "sh" else ["python", "-c"]
                done = subprocess.run([*command, block], timeout=1200, **options)
                assert done.returncode == 0, f"{block}\n{done.stdout}"
                yield block, done.stdout


@contextmanager
def _server(block, options):
    with subprocess.Popen(["bash", "-e", "-c", block], **options) as process:
        try:
            printed = ""
            while "  curl " not in printed:
                line = process.stdout.readline()
                assert line, f"{block}\n{printed}"
                printed += line
            yield printed
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=120)
    assert process.returncode == 0


if __name__ == "__main__":
    for block, printed in follow(Path(sys.argv[1]).read_text(), Path(sys.argv[2])):
        print(f">>> {block}{printed}", flush=True)
