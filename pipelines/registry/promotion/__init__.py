"""Promote a version through a gate on data that neither it nor the champion saw, and roll a promotion back."""
