# The real CUDA kernels and their host code, built as C++ against the stand-in.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

set_source_files_properties(${NEP_CUDA_KERNEL_SOURCES} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++)
add_library(nep_gpu_standin OBJECT
  cublas.cpp devices.cpp nccl.cpp runtime.cpp threads.cpp ${NEP_CUDA_KERNEL_SOURCES}
  ${NEP_CUDA_HOST_SOURCES} ${PROJECT_SOURCE_DIR}/src/select/cuda_products.cpp)
target_include_directories(nep_gpu_standin BEFORE PRIVATE include)
target_compile_options(nep_gpu_standin PRIVATE -fsanitize=address -O1 -g1)
target_link_options(nep_gpu_standin PUBLIC -fsanitize=address)
target_link_libraries(nep_gpu_standin PUBLIC parallel_layer Boost::context MPI::MPI_CXX)

foreach(program ${NEP_PROGRAMS})
  add_executable(${program}_standin)
  target_link_libraries(${program}_standin PRIVATE ${program}_main nep_gpu_standin)
  set_target_properties(${program}_standin PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/standin)
endforeach()

add_executable(nep_tests_standin)
target_link_libraries(nep_tests_standin PRIVATE nep_unit_objects nep_gpu_standin)
set_target_properties(nep_tests_standin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME backend.cuda_standin COMMAND nep_tests_standin [backend])
set_tests_properties(backend.cuda_standin PROPERTIES ENVIRONMENT NEP_TEST_DEVICE=cuda)
