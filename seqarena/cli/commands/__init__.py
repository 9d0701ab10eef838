"""The subcommands. Each module adds its own to the parser, and imports its libraries only when one runs."""
