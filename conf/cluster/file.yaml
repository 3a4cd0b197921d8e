# a file of hosts and links: cluster.path=FILE; other keys fill its gaps
_target_: tupleflow.models.cluster:Cluster.load
path: ???
cores: null
core_speed: null
background: null
slots: null
memory: null
tier: null
price: null
idle_watts: null
peak_watts: null
bandwidth: null
latency: null
price_per_gb: null
