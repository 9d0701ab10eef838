# What `make demo` runs: monthly airline passengers, a quarter ahead.
name: airline
data:
  path: sample:airline
  horizon: 3
  test_size: 36  # twelve origins; the verdict needs several to tell skill from luck
search:
  budget: 2m
