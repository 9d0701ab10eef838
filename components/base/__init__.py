"""What every other folder builds on: errors, validated settings, the wording of messages, and versioned files."""
