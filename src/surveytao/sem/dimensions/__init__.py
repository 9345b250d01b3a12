"""How many things a set of items measures, and how well: EFA and respondent-level IRT."""
