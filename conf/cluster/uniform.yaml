# equal hosts around one switch: cluster.hosts=3 cluster.cores=8
_target_: tupleflow.models.cluster:Cluster.uniform
hosts: 4
cores: 4
core_speed: 1
background: 0 # cores that the runtime itself takes
slots: null
memory: null # bytes
tier: null
price: null # of a host for an hour
idle_watts: null
peak_watts: null
bandwidth: null # bit/s each way between a host and the switch
latency: 0 # s between a host and the switch
price_per_gb: null
