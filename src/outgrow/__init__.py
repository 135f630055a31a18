"""A terminal agent that writes the tools it lacks, proves them, and confines them."""
