mndiag_component(kernels .)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 turns a sum of comparisons into a sum of masks there, and so counts -1 for each wrong word.
  target_compile_options(mndiag_kernels INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fno-tree-slp-vectorize>)
endif()

if(MNDIAG_HAVE_CUDA)
  add_library(mndiag_kernels_cuda STATIC entry_points.cu)
  target_link_libraries(mndiag_kernels_cuda PUBLIC mndiag_kernels CUDA::cudart)
  if(MNDIAG_WERROR)
    target_compile_options(mndiag_kernels_cuda PRIVATE --Werror=all-warnings -Xptxas=--warn-on-spills)
  endif()
endif()
