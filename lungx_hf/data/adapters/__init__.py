"""One adapter for each layout. `load` returns None for a folder in another layout."""
