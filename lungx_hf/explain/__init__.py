"""From a model's maps to heat, regions and overlays."""
