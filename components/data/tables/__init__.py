"""The tables that the reader passes on, and what is known of their columns."""
