file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# The host side of the CUDA back end. The tests compile it again, against a stand-in.
file(GLOB cuda_sources CONFIGURE_DEPENDS engine/cuda_*.cpp comm/nccl_*.cpp)
set(NEP_CUDA_HOST_SOURCES ${cuda_sources} PARENT_SCOPE)
list(FILTER sources EXCLUDE REGEX /select/[^/]*$)
list(REMOVE_ITEM sources ${cuda_sources} ${CMAKE_CURRENT_SOURCE_DIR}/engine/no_cuda.cpp)

# All but the GPU back end, which each program adds as objects.
add_library(nep_core STATIC ${sources})
target_include_directories(nep_core SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(nep_core
  PUBLIC nep_options nep_cpu_kernels spdlog::spdlog OpenMP::OpenMP_CXX Threads::Threads
  PRIVATE Eigen3::Eigen MPI::MPI_CXX nlohmann_json::nlohmann_json ZLIB::ZLIB)

# With CMAKE_UNITY_BUILD, each folder is one translation unit.
set_target_properties(nep_core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

if(NEP_HAS_CUDA)
  add_library(nep_gpu OBJECT ${cuda_sources})
  target_link_libraries(nep_gpu PUBLIC nep_cuda_kernels NCCL::nccl)
else()
  add_library(nep_gpu OBJECT engine/no_cuda.cpp)
endif()
target_link_libraries(nep_gpu PUBLIC nep_core)

add_subdirectory(select)
