"""`seqarena serve`: checks what it can, starts the embedded Ray, deploys, and waits to be stopped."""

import logging
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Sequence

from seqarena.components.bundle import verify
from seqarena.components.errors import InputError, StageError
from seqarena.runtime.embedded import EmbeddedRay
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.models import Located
from seqarena.runtime.ports import check_free, is_loopback

API_KEY = "SEQARENA_API_KEY"

# Running the router and the routes on one event loop doubles Serve's rate. Models run in threads of their own.
_SERVE_SETTINGS = {"RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0", "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0"}


def serve_until_stopped(
    models: Sequence[Located], host: str, port: int, *, waive_key: bool, on_ready: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the requests in hand."""
    api_key = os.environ.get(API_KEY) or None
    if not (is_loopback(host) or api_key or waive_key):
        raise InputError(f"Serving on {host} lets other machines in. Set {API_KEY}, or pass --no-auth to allow anyone.")
    if (commonest := Counter(model.name for model in models).most_common(1)[0])[1] > 1:
        raise InputError(f"Two of the models are called '{commonest[0]}', and a name can have only one route.")
    check_free(host, port)
    for model in models:
        verify(model.folder)

    apply_defaults()
    with EmbeddedRay() as embedded:
        os.environ.update({**_SERVE_SETTINGS, **embedded.client_environment})
        import ray
        from ray import serve

        from seqarena.runtime.cluster import connect
        from seqarena.serving.deployment import deploy

        logging.getLogger("ray.serve").disabled = True
        (node,) = connect(embedded.address())
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray has just installed its own
        try:
            deploy(models, host, port, api_key, node.cpus)
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
            threading.Event().wait()
        except KeyboardInterrupt:
            serve.shutdown()
        except RuntimeError as error:
            raise StageError(f"The server did not start: {str(error).strip().splitlines()[-1]}") from None
        finally:
            ray.shutdown()
