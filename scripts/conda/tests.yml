# Adds the test libraries, and with them the simulated driver, to environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gtest=1.17.0
  - gmock=1.17.0
  - rapidcheck=2023.4.13
