"""The sizes past which a call is refused at once. docs/limits.md gives the reasons."""

ROWS = 500_000_000
COORDINATES = 20
NEIGHBORS = 1_000
LINKS = 4_000_000_000  # rows times neighbours
EXACT_ROWS = 20_000
TREND_COLUMNS = 500
CLASSES = 200  # of a response; each has a field of its own
GRID_CELLS = 400_000_000
WRITTEN_CELLS = 100_000_000_000  # of a map that goes to a file, window by window
DRAWS = 1_000_000_000  # samples times rows and targets
BINS = 10_000
MAGNITUDE = 1e100  # squares and their sums must not overflow
