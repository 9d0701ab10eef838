"""Moving a model's champion: through a gate on data that neither version saw, and back again."""
