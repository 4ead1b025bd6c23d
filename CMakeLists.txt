cmake_minimum_required(VERSION 3.22)
project(nep_train VERSION 0.1.0 DESCRIPTION "A fast trainer for NEP potentials" LANGUAGES C CXX)

set(NEP_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if CUDA and NCCL are found")
option(NEP_TESTS "Build the tests" OFF)
option(NEP_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(NEP_SANITIZE "" CACHE STRING "Sanitizers for all host code, as in address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# With conda's compiler, take conda's headers and libraries before the system's.
set(conda_prefix "$ENV{CONDA_PREFIX}")
cmake_path(IS_PREFIX conda_prefix "${CMAKE_CXX_COMPILER}" compiler_is_condas)
if(conda_prefix AND compiler_is_condas)
  list(PREPEND CMAKE_PREFIX_PATH ${conda_prefix})
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas REQUIRED)
find_path(LAPACK_INCLUDE_DIR lapack.h PATH_SUFFIXES openblas REQUIRED)
include(scripts/find_cuda.cmake)

# What every target shares. Includes are written from the top of the tree.
add_library(nep_options INTERFACE)
target_include_directories(nep_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(nep_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi;-fno-math-errno;-fno-trapping-math>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
  # GCC bug 105329 makes it warn about std::string's own code.
  target_compile_options(nep_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()
if(NEP_WARNINGS_AS_ERRORS)
  target_compile_options(nep_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror>
    $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-local-memory-usage>)
endif()
if(NEP_TESTS OR NEP_SANITIZE)
  target_compile_definitions(nep_options INTERFACE NEP_CHECK_PRECONDITIONS)
endif()
if(NEP_SANITIZE)
  target_compile_options(nep_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${NEP_SANITIZE};-fno-sanitize-recover=all;-g1>")
  target_link_options(nep_options INTERFACE -fsanitize=${NEP_SANITIZE})
endif()

include(GNUInstallDirs)
add_subdirectory(kernels)
add_subdirectory(src)
add_subdirectory(apps)
include(scripts/package.cmake)

if(NEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
