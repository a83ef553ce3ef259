"""Where things are: spaces, reference systems and grids."""
