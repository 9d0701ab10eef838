"""From a `Table` to the `Dataset` of the task `forecast`. `builder` is the way in."""
