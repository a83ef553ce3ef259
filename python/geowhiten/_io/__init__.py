"""Files of tables, rasters and polygons."""
