# @package _global_
# with -m, Table 2 of Dai et al., on amounts and on tuples
defaults:
  - override /topology: paper12
  - override /workload: flows
  - override /routing: lbr

workload:
  count: 5
  rate: 100
routing:
  max_ror: 1
duration: 2000
show: [flows_accepted, node_ror, edge_ror]

hydra:
  sweeper:
    params:
      engine: fluid,compiled
      N: 0.5,1,2
