# the least parallelism that sustains the load, and on a uniform cluster the fewest hosts
_target_: tupleflow.experiments.tasks.size.size
p99: null # seconds
loss: 0.001 # share of the tuples
most: 1024 # subtasks of one operator
