# A library of its own, so that only nep_select loads OpenBLAS and cuBLAS.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX cuda_products.cpp$)
add_library(nep_selection STATIC ${sources})
target_include_directories(nep_selection SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR} ${LAPACK_INCLUDE_DIR})
target_link_libraries(nep_selection
  PUBLIC nep_core Eigen3::Eigen
  PRIVATE nlohmann_json::nlohmann_json ${OPENBLAS_LIBRARY})

if(NEP_HAS_CUDA)
  add_library(nep_gpu_products OBJECT cuda_products.cpp)
  target_link_libraries(nep_gpu_products PUBLIC CUDA::cublas CUDA::cudart_static)
else()
  add_library(nep_gpu_products OBJECT no_cuda_products.cpp)
endif()
target_link_libraries(nep_gpu_products PUBLIC nep_core)
