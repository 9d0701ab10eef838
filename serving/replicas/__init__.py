"""A replica, the set of models that it holds, and what replicas share."""
