"""The layouts that several tasks share or extend."""
