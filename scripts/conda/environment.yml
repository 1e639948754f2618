# All that builds and runs mndiag on any Linux with glibc 2.28 or later, without root. scripts/setup installs it.
name: mndiag
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=13.4.0
  - binutils=2.46.1
  - sysroot_linux-64=2.28 # scripts/setup takes sysroot_linux-aarch64 on Arm.
  - cmake=3.31.8
  - ninja=1.13.2
  - pkg-config=0.29.2
  - patchelf=0.19.2 # This and jq are for scripts/bundle.
  - jq=1.8.1
  - openmpi=4.1.6=h* # The builds named external_* are empty.
  - openblas=0.3.30=pthreads*
  - cli11=2.4.2
  - cuda-nvml-dev=13.1.115 # Only nvml.h, which some CUDA toolkits lack.
  - fmt=11.2.0
  - libarchive=3.8.9
  - libiconv=1.18
  - libmicrohttpd=1.0.10
  - libsqlite=3.54.1
  - libssh=0.11.3
  - nlohmann_json=3.12.0
  - re2=2025.11.05
  - tomlplusplus=3.3.0
  - zlib=1.3.2
