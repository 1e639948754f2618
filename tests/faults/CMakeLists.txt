add_library(gates SHARED preloaded/gates.cpp)
mndiag_test_defaults(gates)
# Only its header, since this is loaded into every process.
target_include_directories(gates SYSTEM PRIVATE "${OPENBLAS_INCLUDE_DIR}")
target_link_libraries(gates PRIVATE ${CMAKE_DL_LIBS})

mndiag_tests(fault_tests LABEL faults FOLDERS . USES test_cluster)
add_dependencies(fault_tests gates mnubergemm_stand_in)
