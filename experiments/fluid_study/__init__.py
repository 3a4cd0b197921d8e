"""How far the fluid engine can be trusted."""
