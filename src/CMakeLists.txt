# Each folder is a library that links, and includes, only those before it in this file.
# scripts/check_layers.py reads the order from here.
function(add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/cpu/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(no_)?(cuda|nccl)[^/]*$")
  add_library(${folder}_layer STATIC ${sources})
  target_link_libraries(${folder}_layer PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

add_layer(base USES nep_options spdlog::spdlog OpenMP::OpenMP_CXX Threads::Threads
  nlohmann_json::nlohmann_json PRIVATE ZLIB::ZLIB)
add_layer(data USES base_layer nep_cpu_kernels PRIVATE Eigen3::Eigen)
add_layer(model USES data_layer)
add_layer(backend USES model_layer)
add_layer(physics USES backend_layer PRIVATE Eigen3::Eigen)
add_layer(parallel USES backend_layer PRIVATE MPI::MPI_CXX)
add_layer(config USES parallel_layer)
add_layer(analysis USES parallel_layer physics_layer PRIVATE Eigen3::Eigen)
add_layer(train USES config_layer analysis_layer)
add_layer(prepare USES train_layer PRIVATE Eigen3::Eigen)
add_layer(select USES analysis_layer Eigen3::Eigen PRIVATE ${OPENBLAS_LIBRARY})
add_layer(output USES prepare_layer physics_layer)
add_layer(commands USES output_layer select_layer)

# An object of its own, so that only nep_select needs OpenBLAS and cuBLAS.
set_source_files_properties(commands/select_command.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(commands_layer INTERFACE LINKER:--as-needed)
# These take long to optimize, and run for a small part of any command.
foreach(folder physics config commands)
  target_compile_options(${folder}_layer PRIVATE -O1)
endforeach()
target_include_directories(base_layer SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_include_directories(select_layer SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR} ${LAPACK_INCLUDE_DIR})

# The host side of CUDA, NCCL and cuBLAS. Each program adds it as objects, and the tests compile it
# again, against a stand-in.
file(GLOB cuda_sources CONFIGURE_DEPENDS backend/cuda/cuda_*.cpp parallel/nccl_*.cpp)
set(NEP_CUDA_HOST_SOURCES ${cuda_sources} PARENT_SCOPE)
if(NEP_HAS_CUDA)
  add_library(nep_gpu OBJECT ${cuda_sources})
  target_link_libraries(nep_gpu PUBLIC nep_cuda_kernels NCCL::nccl)
  add_library(nep_gpu_products OBJECT select/cuda_products.cpp)
  target_link_libraries(nep_gpu_products PUBLIC CUDA::cublas CUDA::cudart_static)
else()
  add_library(nep_gpu OBJECT backend/cuda/no_cuda.cpp parallel/no_nccl.cpp)
  add_library(nep_gpu_products OBJECT select/no_cuda_products.cpp)
endif()
target_link_libraries(nep_gpu PUBLIC parallel_layer)
target_link_libraries(nep_gpu_products PUBLIC backend_layer)
