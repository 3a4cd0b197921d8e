# @package _global_
# a week of a million tuple/s through 400 subtasks on 32 hosts
defaults:
  - override /workload: sources
  - override /routing: local
  - override /cluster: orders
  - override /topology: orders

workload:
  arrivals: week
samples: 1008 # one in ten minutes
