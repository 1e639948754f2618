find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests may include anything, and compile several times faster without optimisation.
function(mndiag_test_defaults target)
  mndiag_target_defaults(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
endfunction()

# mndiag_tests(NAME LABEL label FOLDERS folder... USES target...)
function(mndiag_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LABEL "FOLDERS;USES")
  add_executable(${name})
  mndiag_test_defaults(${name})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS arg_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${name} PRIVATE ${sources})
    string(REGEX MATCH "^[a-z_.]+" group ${folder})
    if(NOT group STREQUAL results)
      set(group others)
    endif()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_link_libraries(${name} PRIVATE ${arg_USES} GTest::gmock_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${arg_LABEL} TIMEOUT 300)
endfunction()

mndiag_tests(unit_tests LABEL unit FOLDERS results results/localisation results/topology kernels workloads orchestrator
  USES mndiag_operations mndiag_agent mndiag_mnubergemm mndiag_compute mndiag_memory mndiag_transfers mndiag_cpu
  rapidcheck)

function(mndiag_localisation_benchmark name generator)
  add_executable(${name} "${PROJECT_SOURCE_DIR}/scripts/benchmarks/${name}/main.cpp" ${generator})
  mndiag_target_defaults(${name})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE mndiag_localisation)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")
endfunction()
mndiag_localisation_benchmark(localisation results/localisation/planted_faults.cpp)
mndiag_localisation_benchmark(fabric results/topology/planted_fabrics.cpp)

add_executable(replay "${PROJECT_SOURCE_DIR}/scripts/benchmarks/replay/main.cpp")
mndiag_test_defaults(replay)
target_link_libraries(replay PRIVATE mndiag_transport)
set_target_properties(replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")

add_library(test_cluster STATIC cluster/test_cluster.cpp)
mndiag_test_defaults(test_cluster)
target_link_libraries(test_cluster PUBLIC mndiag_system mndiag_model GTest::gmock)
target_compile_definitions(test_cluster PUBLIC
  MNDIAG_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MNDIAG_BUILD_DIR="${PROJECT_BINARY_DIR}")

add_library(slurm_cluster STATIC cluster/slurm_cluster.cpp)
mndiag_test_defaults(slurm_cluster)
target_link_libraries(slurm_cluster PUBLIC test_cluster)

add_library(planted_faults SHARED end_to_end/faults/preload.cpp)
mndiag_test_defaults(planted_faults)
target_link_libraries(planted_faults PRIVATE mndiag_mpi mndiag_openblas ${CMAKE_DL_LIBS})

add_executable(hold_bit end_to_end/faults/hold_bit.cpp)
mndiag_test_defaults(hold_bit)

mndiag_tests(end_to_end_tests LABEL end-to-end FOLDERS end_to_end USES test_cluster)

foreach(area attribution attribute build doctor fabric faults fuzz kubernetes release reports serve slurm sweep triage watch)
  add_subdirectory(${area})
endforeach()

add_library(sanitizer_settings OBJECT sanitizers/settings.cpp)
mndiag_test_defaults(sanitizer_settings)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=) # See scripts/sanitize.
  target_compile_options(sanitizer_settings PRIVATE -fno-sanitize=all)
  foreach(program mndiag mndiag-launch-shim mndiag-workload-cpu mnubergemm_stand_in)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:sanitizer_settings>)
  endforeach()
  # They are also preloaded into programs that have no sanitizer.
  foreach(library planted_faults gates shifted_clock)
    target_compile_options(${library} PRIVATE -fno-sanitize=all)
    target_link_options(${library} PRIVATE -fno-sanitize=all)
  endforeach()
endif()

# Sources that this build does not otherwise compile, so that the compiler and clang-tidy see them too.
add_library(other_sources OBJECT coverage/hook.cpp
  ../scripts/benchmarks/bare_mpi.cpp ../orchestrator/agent/nvml_absent/gpu_driver.cpp)
mndiag_test_defaults(other_sources)
target_link_libraries(other_sources PRIVATE mndiag_model mndiag_mpi)

if(MNDIAG_HAVE_CUDA)
  add_subdirectory(simulator)
  add_subdirectory(acceptance)
  mndiag_tests(simulated_gpu_tests LABEL simulated-gpu FOLDERS simulated_gpu USES test_cluster)

  option(MNDIAG_COVERAGE "Count which lines of the GPU code run; see scripts/gpu-coverage" OFF)
  if(MNDIAG_COVERAGE)
    add_library(coverage_hook OBJECT coverage/hook.cpp)
    mndiag_test_defaults(coverage_hook)
    foreach(target mndiag_cuda mndiag_nvml)
      target_compile_options(${target} PRIVATE --coverage -O0 -fprofile-update=atomic)
      target_link_options(${target} INTERFACE --coverage)
    endforeach()
    foreach(program mndiag mndiag-workload-cuda)
      target_sources(${program} PRIVATE $<TARGET_OBJECTS:coverage_hook>)
    endforeach()
  endif()
endif()
