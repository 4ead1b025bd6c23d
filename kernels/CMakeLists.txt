# One build of the CPU kernels for each instruction set. The baseline comes first, so that the
# linker prefers its copy of any library function.
set(NEP_CPU_KERNEL_OBJECTS "")
function(add_cpu_kernels isa)
  add_library(nep_kernels_${isa} OBJECT cpu/near_points.cpp cpu/neurons.cpp cpu/step.cpp)
  target_link_libraries(nep_kernels_${isa} PRIVATE nep_options)
  set_target_properties(nep_kernels_${isa} PROPERTIES UNITY_BUILD OFF)
  target_compile_definitions(nep_kernels_${isa} PRIVATE NEP_ISA=${isa})
  target_compile_options(nep_kernels_${isa} PRIVATE
    -O3 -ffp-contract=fast -fno-signed-zeros ${ARGN})
  # Clang flattens only one level of calls, which would halve the speed.
  target_compile_options(nep_kernels_${isa} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm -inline-threshold=5000>")
  set(NEP_CPU_KERNEL_OBJECTS ${NEP_CPU_KERNEL_OBJECTS} $<TARGET_OBJECTS:nep_kernels_${isa}>
      PARENT_SCOPE)
endfunction()

add_library(nep_cpu_kernels STATIC cpu/dispatch.cpp)
if(NEP_SANITIZE)
  # Sanitizers take many minutes to compile the inlined kernels, so they get one plain build.
  add_cpu_kernels(baseline -O1 -DNEP_KERNEL=)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Hardly any processor is left with SSE2 alone, and its inlined kernels take longest to compile.
  add_cpu_kernels(baseline -O2 -DNEP_KERNEL=)
  add_cpu_kernels(avx2 -mavx2 -mfma -mtune=haswell)
  add_cpu_kernels(avx512 -mavx512f -mavx512vl -mavx512dq -mfma -mtune=skylake-avx512)
  target_compile_definitions(nep_cpu_kernels PRIVATE NEP_HAS_AVX_KERNELS)
else()
  add_cpu_kernels(baseline)
endif()
target_sources(nep_cpu_kernels PRIVATE ${NEP_CPU_KERNEL_OBJECTS})
target_link_libraries(nep_cpu_kernels PRIVATE nep_options)

file(GLOB cuda_kernels CONFIGURE_DEPENDS cuda/*.cu)
set(NEP_CUDA_KERNEL_SOURCES ${cuda_kernels} PARENT_SCOPE)
if(NEP_HAS_CUDA)
  add_library(nep_cuda_kernels STATIC ${cuda_kernels})
  target_link_libraries(nep_cuda_kernels PRIVATE nep_options PUBLIC CUDA::cudart_static)
  # CMake before 3.25.2 cannot ask nvcc for C++20.
  set_target_properties(nep_cuda_kernels PROPERTIES CUDA_STANDARD 17 UNITY_BUILD OFF)
  target_compile_options(nep_cuda_kernels PRIVATE --expt-relaxed-constexpr -lineinfo ${NEP_CUDA_TARGETS})
endif()
