if(MNDIAG_CHECK_ODR)
  get_property(components GLOBAL PROPERTY MNDIAG_COMPONENTS)
  list(TRANSFORM components REPLACE ".+" "$<TARGET_FILE:\\0>")
  add_test(NAME build.one-definition-rule
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/odr_test.sh" "${CMAKE_CXX_COMPILER}" ${components})
  set_tests_properties(build.one-definition-rule PROPERTIES LABELS unit TIMEOUT 300)
endif()

get_target_property(toml_folders tomlplusplus::tomlplusplus INTERFACE_INCLUDE_DIRECTORIES)
find_path(TOML_HEADER_DIR toml++/toml.h HINTS ${toml_folders} REQUIRED)
add_test(NAME build.fetched-toml
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/fetched_toml_test.sh" "${CMAKE_COMMAND}" "${CMAKE_CXX_COMPILER}" "${TOML_HEADER_DIR}")
set_tests_properties(build.fetched-toml PROPERTIES LABELS unit TIMEOUT 300)

add_test(NAME build.cuda-toolkit COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/cuda_toolkit_test.sh" "${CMAKE_COMMAND}")
set_tests_properties(build.cuda-toolkit PROPERTIES LABELS unit TIMEOUT 300)

add_test(NAME build.setup COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/setup_test.sh")
set_tests_properties(build.setup PROPERTIES LABELS unit TIMEOUT 300)
