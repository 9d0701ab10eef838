"""Keep a replica's gRPC port on loopback when Ray is on loopback. Serve would open it on every interface."""

from typing import Any

from ray.serve._private import replica

from seqarena.runtime.ports import is_loopback

_EVERY_INTERFACE = "[::]"
_CHANGED = "This version of Ray opens a replica's gRPC port in a way that seqarena cannot keep on loopback."


class LoopbackPatch:
    """Wraps the function that Serve binds the port with, since it has no setting for the host.

    If Ray removes that function, calls it differently or stops calling it, the replica fails to start.
    """

    def __init__(self, node_address: str) -> None:
        self._pending = is_loopback(node_address)
        if self._pending:
            self._host = f"[{node_address}]" if ":" in node_address else node_address
            self._add_port = vars(replica)["add_port_to_grpc_server"]
            vars(replica)["add_port_to_grpc_server"] = self._add_loopback_port

    def verify(self) -> None:
        """Raise if Serve has started the replica without going through the patch."""
        if self._pending:
            raise RuntimeError(_CHANGED)

    def _add_loopback_port(self, server: Any, address: str) -> Any:
        if not address.startswith(_EVERY_INTERFACE):
            raise RuntimeError(_CHANGED)
        self._pending = False
        return self._add_port(server, address.replace(_EVERY_INTERFACE, self._host))
