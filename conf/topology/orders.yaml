# @package _global_
# a million tuple/s through a log, a parser, an async lookup, keyed state and a window
defaults:
  - override /workload: sources
  - override /routing: local

topology:
  _target_: tupleflow.models.job.shipped.orders
  rate: 1000000 # mean tuple/s
