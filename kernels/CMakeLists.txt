# One build of the CPU kernels for each instruction set. The baseline comes first, so that the
# linker prefers its copy of any library function.
set(NEP_CPU_KERNEL_OBJECTS "")
function(add_cpu_kernels isa name)
  add_library(nep_kernels_${isa} OBJECT cpu/step.cpp)
  target_link_libraries(nep_kernels_${isa} PRIVATE nep_options)
  target_compile_definitions(nep_kernels_${isa} PRIVATE NEP_ISA=${isa} NEP_ISA_NAME="${name}")
  target_compile_options(nep_kernels_${isa} PRIVATE
    -O3 -ffp-contract=fast -fno-signed-zeros -fno-trapping-math ${ARGN})
  set(NEP_CPU_KERNEL_OBJECTS ${NEP_CPU_KERNEL_OBJECTS} $<TARGET_OBJECTS:nep_kernels_${isa}>
      PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernels(baseline SSE2)
  add_cpu_kernels(avx2 AVX2 -mavx2 -mfma -mtune=haswell)
  add_cpu_kernels(avx512 AVX-512 -mavx512f -mavx512vl -mavx512dq -mfma -mtune=skylake-avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_cpu_kernels(baseline NEON)
else()
  add_cpu_kernels(baseline portable)
endif()
add_library(nep_cpu_kernels STATIC ${NEP_CPU_KERNEL_OBJECTS})
set_target_properties(nep_cpu_kernels PROPERTIES LINKER_LANGUAGE CXX)

file(GLOB cuda_kernels CONFIGURE_DEPENDS cuda/*.cu)
set(NEP_CUDA_KERNEL_SOURCES ${cuda_kernels} PARENT_SCOPE)
if(NEP_HAS_CUDA)
  add_library(nep_cuda_kernels STATIC ${cuda_kernels})
  target_link_libraries(nep_cuda_kernels PRIVATE nep_options PUBLIC CUDA::cudart_static)
  # CMake before 3.25.2 cannot ask nvcc for C++20.
  set_target_properties(nep_cuda_kernels PROPERTIES CUDA_STANDARD 17 UNITY_BUILD OFF)
  target_compile_options(nep_cuda_kernels PRIVATE --expt-relaxed-constexpr -lineinfo ${NEP_CUDA_TARGETS})
endif()
