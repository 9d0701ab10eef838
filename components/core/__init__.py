"""The contracts that tasks, families and pipelines share, with the catalog and the Bundle."""
