"""Race sequence models against honest baselines under one budget, and serve the winner."""
