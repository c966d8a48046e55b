"""The samplers of batches: one file for each law, and the steps that they share."""
