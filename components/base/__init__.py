"""What every other folder builds on: errors, validated settings, phrases for messages, and versioned files."""
