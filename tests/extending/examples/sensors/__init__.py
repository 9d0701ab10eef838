"""The `sensors` task: estimate a quantity from a row of sensor readings."""
