"""The variogram, Moran's I and spatial folds."""
