cmake_minimum_required(VERSION 3.25)
project(oomless VERSION 0.1.0 LANGUAGES CXX)

option(OOMLESS_TESTS "Build the unit tests" OFF)
option(OOMLESS_FUZZ "Build the libFuzzer targets, which needs clang" OFF)
option(OOMLESS_LINT "Export compile commands with all of src as one unit, for clang-tidy" OFF)
option(OOMLESS_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers)
add_compile_options(-fno-plt)  # A request makes hundreds of calls into the standard libraries.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Once it inlines std::string and std::optional, g++ 12 reports overlaps and reads that are not
  # there. The sanitizer run covers both.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(NOT CMAKE_UNITY_BUILD)
  add_compile_options(-Wshadow)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # In one translation unit, a local variable would seem to shadow another file's private names,
  # and g++ takes each included source for a header.
  add_compile_options(-Wshadow=local -Wno-subobject-linkage)
endif()
if(OOMLESS_WERROR)
  add_compile_options(-Werror)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_subdirectory(src)
add_subdirectory(bench)
if(OOMLESS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(OOMLESS_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
