# a slot holds one subtask of each operator, and hosts fill one by one
name: slots
