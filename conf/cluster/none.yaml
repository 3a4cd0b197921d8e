# every subtask has a core of its own
_target_: null
