"""The Ray Serve application.

A request goes from the `Gateway` (in `http`) to its model's `Endpoint` (in `models`), and from there to a `LoadedModel`
and its `Batcher` or `GenerationScheduler`. Its `Call` (in `protocols`) reads the body and writes the reply.
`AliasWatcher` is the endpoint that swaps versions as an alias moves, and runs the challenger as a canary or shadow.
A `Replica` holds all the endpoints, and shares their state with its peers through the `Coordinator`.
Only `deploy` depends on Ray: `deployment` wraps a replica for Serve, and `server` is the command that deploys it.
"""
