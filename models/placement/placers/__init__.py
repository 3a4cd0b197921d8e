"""One placer to a file. Each is a function that gives a host to every free subtask."""
