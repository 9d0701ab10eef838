"""The DVC stages. Each runs in a process of its own, and imports only the libraries that it needs."""
