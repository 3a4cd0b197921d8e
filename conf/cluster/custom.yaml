# your own Cluster or graph: cluster._target_=my_file.make
_target_: ???
