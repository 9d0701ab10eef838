"""`generate`: language models of a running corpus."""
