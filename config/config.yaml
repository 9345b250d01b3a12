# The default study. Its surveys are SIMULATED: no figure from it describes any real country.
# To study real data, list your files in the sheets beside this, remove `simulate`, and edit the rest.
title: Support for democracy (simulated)
simulate: true

# sim_online's volunteers are too young and too educated. Its row in surveys.csv names this entry,
# so the opinion model gets its counts as the whole population would have given them.
mrp:
  online:
    formula: ~ education + rw(age) + (1 | country:year)
    census: results/simulated/sim_census.csv
    count: adults
    rename: {nation: country, schooling: education}
    levels:
      education: {Primary or less: primary, University: degree}

opinion:
  simulated:
    model: dcpo
    anchor: best4:2
    min_years: 3

# Do the four questions that sim_panel asks together measure one thing, and the same everywhere?
sem:
  support:
    model: support =~ best4 + prefer3 + leader5 + army2
invariance:
  countries:
    model: support =~ best4 + prefer3 + leader5 + army2
    group: country

# Which countries hold similar opinions, and how sure is each tie?
network:
  similar:
    ties: levels
    rule: nearest
    neighbours: 3
