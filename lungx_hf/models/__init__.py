"""The networks, their configs, the image processor and the pipeline."""
