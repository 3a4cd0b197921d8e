# the uniform cluster of experiment=orders: 32 hosts of 16 cores
defaults:
  - uniform
  - _self_

hosts: 32
cores: 16
price: 0.7
bandwidth: 10Gbps
latency: 0.1ms
