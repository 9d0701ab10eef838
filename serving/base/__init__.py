"""What every part of the server uses: its options, and its background threads."""
