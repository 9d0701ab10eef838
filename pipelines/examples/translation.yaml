# A GRU with and without attention against the Transformer, on your own parallel text.
# Put the files beside this one: a sentence a line, the source first.
name: translation
task: translate
data:
  path: train.de,train.en
  test: test.de,test.en
families:
  gru: {attention: [none, bahdanau, luong]}
  transformer: {}
search:
  budget: 30m
