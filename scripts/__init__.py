"""Commands for maintainers: shipping weights, and making the figures in the docs."""
