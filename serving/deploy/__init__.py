"""Checking, configuring and starting a server."""
