"""Series, their spec, and how they are split and transformed."""
