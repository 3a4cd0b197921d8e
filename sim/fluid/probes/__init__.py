"""What amounts cannot tell, from short runs of the tuple kernel."""
