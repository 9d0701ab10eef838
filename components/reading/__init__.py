"""Reading a file as the Dataset of a task, or as its instances to predict. Start at `reader`."""
