# Solt (2020), "Modeling Dynamic Comparative Public Opinion", from its published counts.
title: Support for democracy

opinion:
  democracy:
    model: dcpo
    anchor: church_21:2
    min_years: 3
