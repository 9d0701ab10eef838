"""Each private part of Ray that the server relies on. These fail when a new version of Ray changes one."""

import inspect

import pytest
from ray._common.constants import HEAD_NODE_RESOURCE_NAME
from ray.serve._private import common, replica

from seqarena.serving.deploy.deployment import get_coordinator
from seqarena.serving.deploy.loopback import LoopbackPatch
from seqarena.serving.http import proxy


@pytest.fixture
def addresses(monkeypatch):
    """A gRPC server that only lists the addresses that it is bound to."""

    class Server(list):
        add_insecure_port = list.append

    monkeypatch.setattr(replica, "add_port_to_grpc_server", replica.add_port_to_grpc_server)  # restored afterwards
    return Server()


@pytest.mark.parametrize(("node", "bound"), [("127.0.0.1", "127.0.0.1:0"), ("::1", "[::1]:0"), ("192.0.2.1", "[::]:0")])
def test_the_grpc_port_is_on_loopback_when_ray_is(addresses, node, bound):
    assert 'add_port_to_grpc_server(self._server, "[::]:0")' in inspect.getsource(replica)
    patch = LoopbackPatch(node)
    replica.add_port_to_grpc_server(addresses, "[::]:0")
    patch.verify()
    assert addresses == [bound]


def test_a_port_that_is_opened_in_another_way_stops_the_replica(addresses):
    patch = LoopbackPatch("127.0.0.1")
    with pytest.raises(RuntimeError, match="cannot keep on loopback"):
        replica.add_port_to_grpc_server(addresses, "0.0.0.0:0")
    with pytest.raises(RuntimeError, match="cannot keep on loopback"):
        patch.verify()


@pytest.mark.anyio
async def test_only_a_body_that_is_not_inlined_is_fetched_from_the_proxy(monkeypatch):
    assert "request.receive_asgi_messages" in inspect.getsource(replica)
    kind = common.StreamingHTTPRequest
    monkeypatch.setattr(kind, "receive_asgi_messages", kind.receive_asgi_messages)  # restored afterwards
    proxy.stop_fetching()
    fetched = []
    for scope in ({}, {proxy.BODY: b"{}"}):
        kind(scope, receive_asgi_messages=fetched.append).receive_asgi_messages(scope)
    assert fetched == [{}]


def test_the_coordinator_asks_for_the_resource_that_marks_the_head_node():
    assert f'"{HEAD_NODE_RESOURCE_NAME}"' in inspect.getsource(get_coordinator)
