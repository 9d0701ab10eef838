"""Reading users' files into the canonical tables that tasks work on."""
