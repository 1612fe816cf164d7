"""`Predictor`, its result and its two engines."""
