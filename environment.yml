# What the build and the tests need, without root. docs/install.md has the commands, also for a GPU.
name: nep_train
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - openmpi >=5
  - cli11
  - eigen
  - fast_float
  - nlohmann_json
  - openblas
  - spdlog >=1.12
  - zlib
  # For the tests only.
  - catch2 >=3
  - libboost-devel
  - python
