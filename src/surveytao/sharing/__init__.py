"""What may leave the machine: in the report, an archive, a release, a draft or a log.

`policy` holds the rules, and `results` applies them to each file of a study's results.
"""
