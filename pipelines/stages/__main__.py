"""What DVC runs: `python -m seqarena.pipelines.stages STAGE`, in the project's folder."""

import os
import sys

from seqarena.pipelines.stages import HOSTED, REQUEST

if __name__ == "__main__":
    if os.environ.get(HOSTED):
        print(f"{REQUEST}{sys.argv[1]}", flush=True)
        sys.exit(int(sys.stdin.readline() or 1))

    from seqarena.pipelines.stages.host import main

    main(sys.argv[1])
