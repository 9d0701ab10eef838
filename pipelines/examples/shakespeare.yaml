# Language models on Shakespeare's plays, which are in the public domain, as Andrej Karpathy assembled them.
name: shakespeare
task: generate
data:
  path: https://raw.githubusercontent.com/karpathy/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare/input.txt
  sha256: 86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed
  test_size: 0.1  # the last tenth
search:
  budget: 10m
