# Raw files beside ready counts: the published gay-rights counts, with two of their samples
# tabulated afresh from the respondents. The `overlaps` column keeps them from counting twice,
# and `exclude` drops two samples that the published counts repeat in a second year.
title: Support for gay rights

opinion:
  gay-rights:
    model: dcpo
    anchor: approve4:2
    min_years: 3
    min_country_years: 5
