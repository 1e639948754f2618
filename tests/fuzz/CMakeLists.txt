set(parsers mndiag_options mndiag_snapshot mndiag_serve mndiag_watch mndiag_repair)
mndiag_tests(fuzz_seed_tests LABEL unit FOLDERS . USES ${parsers})
target_compile_definitions(fuzz_seed_tests PRIVATE MNDIAG_FUZZ_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link) # See scripts/fuzz.
  add_executable(fuzzer targets.cpp)
  mndiag_test_defaults(fuzzer)
  target_link_libraries(fuzzer PRIVATE ${parsers} -fsanitize=fuzzer)
endif()
