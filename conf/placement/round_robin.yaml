# subtasks take the hosts in turn
name: round_robin
