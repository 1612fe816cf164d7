"""Collections of labelled films in one `datasets` schema, their splits and augmentation."""
