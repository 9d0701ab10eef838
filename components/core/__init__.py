"""The contracts that tasks, families and pipelines share, with the Bundle, settings and errors."""
