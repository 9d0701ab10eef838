"""Build a hierarchy from columns or from pairs, and sum its bottom series into the upper ones."""
