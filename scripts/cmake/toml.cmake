# Makes the target tomlplusplus::tomlplusplus. Ubuntu 22.04 has no such package, so there its release is fetched.
set(toml_archive "https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.4.0.tar.gz")
if(NOT "$ENV{MNDIAG_TOML_ARCHIVE}" STREQUAL "")
  set(toml_archive "$ENV{MNDIAG_TOML_ARCHIVE}")
endif()
set(MNDIAG_TOML_SHA256 8517f65938a4faae9ccf8ebb36631a38c1cadfb5efa85d9a72e15b9e97d25155
  CACHE STRING "The hash that the archive of toml++ must have")

find_package(tomlplusplus 3.3 QUIET)
if(tomlplusplus_FOUND)
  return()
endif()

message(STATUS "mndiag: toml++ 3.3 or later is not installed, so it is taken from ${toml_archive}. "
  "Without a network, put the absolute path of a copy in the variable MNDIAG_TOML_ARCHIVE.")
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW) # Unpacked files get the present time.
endif()
include(FetchContent)
# Only its headers are used, and a folder without a CMakeLists.txt keeps its own build out of ours.
FetchContent_Declare(tomlplusplus URL "${toml_archive}" URL_HASH SHA256=${MNDIAG_TOML_SHA256}
  SOURCE_SUBDIR include)
FetchContent_MakeAvailable(tomlplusplus)
add_library(tomlplusplus::tomlplusplus INTERFACE IMPORTED)
target_include_directories(tomlplusplus::tomlplusplus INTERFACE "${tomlplusplus_SOURCE_DIR}/include")
