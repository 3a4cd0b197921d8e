# a host at each node of a real backbone: cluster.name=topozoo/Abilene
_target_: tupleflow.models.cluster:Cluster.topohub
name: sndlib/germany50
cores: 4
core_speed: 1
background: 0 # cores that the runtime itself takes
slots: null
memory: null # bytes
tier: null
price: null # of a host for an hour
idle_watts: null
peak_watts: null
bandwidth: null # bit/s each way
price_per_gb: null
