"""Checks on a host and port, made up front because a server would take seconds to fail on them."""

import ipaddress
import socket

from seqarena.components.base.errors import InputError, failing_as_input


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_port(port: int) -> None:
    if not 0 < port < 2**16:
        raise InputError(f"--port must be from 1 to 65535, not {port}.")


def check_free(host: str, port: int) -> None:
    check_port(port)
    with failing_as_input(f"Cannot listen on {host}:{port}", "Choose another --port."):
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
