"""The stored format: finding, reading, migrating and exporting a checkpoint."""
