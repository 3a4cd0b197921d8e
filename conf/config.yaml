# The keys, their types and their defaults come from `schema`: experiments/config/schema.py.
defaults:
  - schema
  - _self_
  - workload: flows
  - routing: lbr
  - autoscaler: null # As `none`, but that also keeps the account of subtasks and latency.
  - cluster: null # As `none`, but any key of a cluster then implies one.
  - placement: round_robin
  - task: simulate
  - topology: paper12 # After workload and routing, so that a shipped job can choose those.
  - experiment: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

hydra:
  job:
    name: tupleflow
  run:
    dir: results/runs/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
  sweep:
    dir: ${hydra.run.dir}
