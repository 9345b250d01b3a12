# The default study. Its surveys are SIMULATED: no figure from it describes any real country.
# To study real data, remove `simulate` and list your files in surveys.csv and items.csv.
title: Support for democracy (simulated)
simulate: true

opinion:
  simulated:
    model: dcpo
    anchor: best4:2
    min_years: 3
