"""All that a checkpoint needs, from a file's bytes to logits.

These files travel to the Hub with the weights, so the folder is flat, imports only its siblings
as `from .x import y`, and imports optional libraries inside `try`.
"""
