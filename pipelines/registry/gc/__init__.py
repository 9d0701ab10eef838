"""`seqarena gc`. DVC's own would clear the shared cache for one project, and knows nothing of registered versions."""
