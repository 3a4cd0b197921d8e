"""Hold the fluid engine against the tuple engine, and against a real cluster."""
