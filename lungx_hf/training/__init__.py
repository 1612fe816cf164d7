"""Training on Accelerate: recipes, objectives, the loop and the run's folder."""
