# A second environment, for the cuda back end. It needs a driver of the 580 series or later.
name: mndiag-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.1
  - cuda-nvcc-impl=13.1.115
  - cuda-cudart-dev=13.1.80
  - libcublas-dev=13.2.1.1
  - nccl=2.29.3.1
