# The warnings and the unity build that every target of the project gets.
function(mndiag_target_defaults target)
  set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
  if(MNDIAG_WERROR)
    list(APPEND warnings -Werror)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
    list(APPEND warnings -Wno-restrict -Wno-maybe-uninitialized) # False alarms inside the standard library.
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MNDIAG_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# mndiag_component(NAME FOLDER [USES target...])
#
# Makes the library mndiag_NAME from the sources in FOLDER, except main.cpp. Its headers are reached through
# an include directory that holds a link to that folder alone, so including a header of a component that is
# not among USES fails to build.
function(mndiag_component name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" USES)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  string(REGEX REPLACE "/\\.?$" "" folder "${folder}")
  file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${folder}")
  set(view "${PROJECT_BINARY_DIR}/include/${name}")
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY "${view}/${parent}")
  file(CREATE_LINK "${folder}" "${view}/${path}" SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(sources)
    add_library(mndiag_${name} STATIC ${sources})
    mndiag_target_defaults(mndiag_${name})
    set_property(GLOBAL APPEND PROPERTY MNDIAG_COMPONENTS mndiag_${name})
    if(MNDIAG_CHECK_ODR) # The objects then describe their types too. Programs link their ordinary code.
      target_compile_options(mndiag_${name} PRIVATE -flto -ffat-lto-objects)
      target_link_options(mndiag_${name} INTERFACE -fno-lto)
    endif()
    set(scope PUBLIC)
  else()
    add_library(mndiag_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(mndiag_${name} ${scope} "${view}")
  target_link_libraries(mndiag_${name} ${scope} ${arg_USES})
endfunction()

# Builds everything that is installed, and none of the tests.
add_custom_target(mndiag_product)

# mndiag_program(NAME SOURCE DESTINATION [USES target...])
#
# The build tree has the layout of an installation, because the programs find each other by relative path.
function(mndiag_program name source destination)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" USES)
  add_executable(${name} ${source})
  mndiag_target_defaults(${name})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}")
  install(TARGETS ${name} DESTINATION ${destination})
  add_dependencies(mndiag_product ${name})
endfunction()

# Lets the target's sources write `#include "KIND.entries"` for a line MNDIAG_ENTRY(NAME) for each file
# NAME_KIND.cpp in the folder, so that a new command or answer needs nothing but its own file.
function(mndiag_entries target folder kind)
  cmake_path(ABSOLUTE_PATH folder)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*_${kind}.cpp")
  list(TRANSFORM names REPLACE "^(.*)_${kind}\\.cpp$" "MNDIAG_ENTRY(\\1)\n")
  list(JOIN names "" text)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/entries/${kind}.entries" CONTENT "@text@" @ONLY)
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/entries")
endfunction()

# Lets the target's sources write `#include "NAME.inc"` for the text of the file NAME, as a string literal.
function(mndiag_embed target file)
  cmake_path(ABSOLUTE_PATH file)
  cmake_path(GET file FILENAME name)
  file(READ "${file}" text)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/embedded/${name}.inc" CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/embedded")
endfunction()
