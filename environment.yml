# From the checkout: micromamba create -f environment.yml (conda and mamba work too).
name: surveytao
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - -r requirements.txt
      - .
