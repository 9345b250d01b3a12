"""A study as a whole: creating one, and what its Snakemake rules plan and run."""
