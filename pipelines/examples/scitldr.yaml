# One-sentence summaries of abstracts, on SciTLDR's development set (Cachola, Lo, Cohan and Weld, 2020; Apache-2.0).
name: scitldr
task: summarize
data:
  path: https://raw.githubusercontent.com/allenai/scitldr/5ccad9c00a60ad75c9e04abf7f27d0f53f983b20/SciTLDR-Data/SciTLDR-A/dev.jsonl
  sha256: 3191fa98ccc09521332b7a1cd63b1930be4e8df125a235ccd31e40329709525e
families:
  hf:google-t5/t5-small: {}
search:
  budget: 15m
