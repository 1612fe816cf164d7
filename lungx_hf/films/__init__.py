"""From a file's bytes to a model's input, in NumPy. Nothing here imports torch."""
