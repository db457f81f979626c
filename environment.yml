# The same packages as .venv, through conda. Then: make all INSTALLED=python
name: emolib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - -r requirements.lock
      - -e .
