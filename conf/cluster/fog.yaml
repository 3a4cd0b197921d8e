# tiers cloud, gateway and edge: cluster.edge.hosts=20 cluster.cloud.cores=32
# Each tier takes the keys of `uniform`. docs/command.md has the sources of these figures.
_target_: tupleflow.models.cluster:Cluster.fog
cloud:
  hosts: 1
  cores: 16
  idle_watts: 1332
  peak_watts: 1648
gateway:
  hosts: 2
  cores: 1
  idle_watts: 83.4
  peak_watts: 107.3
  bandwidth: 1Gbit/s # to the cloud
  latency: 104ms
edge:
  hosts: 8 # in all, shared evenly among the gateways
  cores: 1
  core_speed: 0.357
  idle_watts: 1.488
  peak_watts: 2.107
  bandwidth: 5.5Mbit/s # to its gateway
  latency: 2ms
