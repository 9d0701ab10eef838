"""Export a Bundle's encoder to ONNX, check it against PyTorch, and print the report. `serve` starts this."""

import argparse
import signal
import sys
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("bundle", type=Path, help="a Bundle's folder")
    parser.add_argument("target", type=Path, help="a new folder for the graph and the report")
    parser.add_argument("--int8", action="store_true", help="multiply in 8-bit integers, and measure what that loses")
    parser.add_argument("--data", type=Path, metavar="FILE", help="measure the loss on this file, labelled or not")
    given = parser.parse_args(arguments)

    from seqarena.components.export.exporting import export

    try:
        found = export(Bundle.load(given.bundle), given.target, int8=given.int8, data=given.data)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"The export cannot be written to {given.target}: {error}", file=sys.stderr)
        return 1
    print(found.model_dump_json(indent=2))
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the draft is removed
    sys.exit(main())
