"""What a server counts and reports."""
