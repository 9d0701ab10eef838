"""The Ray Serve application.

A request goes from the `Gateway` (in `http`) to its model's `Endpoint` (in `models`), and from there to a `ServedModel`
and its `Batcher`. `AliasWatcher` is the endpoint that swaps versions as an alias moves, and runs the challenger as a
canary or shadow. A `Replica` holds all the endpoints, and shares their state with other replicas through the `Hub`.
None of these depends on Ray: `application` wraps a replica for Serve, and `deploy.server` is the command to deploy it.
"""
