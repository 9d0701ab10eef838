"""The task `respond`: writing the response to a prompt, or the next message of a conversation."""
