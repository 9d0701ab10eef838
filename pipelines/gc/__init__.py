"""`seqarena gc`. `dvc gc` would keep only one project's files in the shared cache, and ignores registered versions."""
