"""Publishing on the Hugging Face Hub: model repositories, their cards, and the Space."""
