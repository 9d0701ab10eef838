"""The ways in which positions exchange information.

A mixer is a module whose `forward(x, mask)` maps [batch, time, width] and [batch, time] to [batch, time, width]. It
lets no padding reach a real position and, if built as causal, no later position either. Norms, residuals and dropout
belong to the enclosing module. A causal mixer's `step(x, past)` continues from the cache `past`.
"""
