"""Which host runs each subtask."""
