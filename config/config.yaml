# The default study. Its surveys are SIMULATED: no figure from it describes any real country.
# For a study of your own files, start with `surveytao init DIR --data FOLDER`.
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
    model: ordinal
    anchor: best4:2
    min_years: 3

# Do the estimates follow an outside measure? Here it is the truth behind the simulation.
correlation:
  truth:
    data: results/simulated/truth.csv
    indicators: opinion

# Do the four questions that sim_panel asks together measure one thing, and the same everywhere?
sem:
  support:
    model: support =~ best4 + prefer3 + leader5 + army2
invariance:
  countries:
    model: support =~ best4 + prefer3 + leader5 + army2
    group: country

network:
  # Which countries hold similar opinions, and how sure is each tie?
  similar:
    ties: levels
    rule: nearest
    neighbours: 3
  # Are countries of like opinion more often allies? The simulation's coefficients are 0 and -6.
  allies:
    analysis: ergm
    fit: simulated
    year: 2016
    edges: results/simulated/sim_alliances.csv
    formula: edges + absdiff(opinion)
