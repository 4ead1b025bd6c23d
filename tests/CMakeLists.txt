find_package(Catch2 REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_library(nep_unit_objects OBJECT ${unit_sources})
target_link_libraries(nep_unit_objects PUBLIC output_layer Catch2::Catch2)
target_compile_definitions(nep_unit_objects PRIVATE NEP_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_compile_options(nep_unit_objects PRIVATE -O1)

set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(nep_tests)
target_link_libraries(nep_tests PRIVATE nep_unit_objects nep_gpu)
set_target_properties(nep_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME unit.data COMMAND nep_tests [data])
add_test(NAME unit.training COMMAND nep_tests [training])
add_test(NAME unit.physics COMMAND nep_tests [physics])
add_test(NAME backend.cpu COMMAND nep_tests [backend])
add_test(NAME backend.cuda COMMAND nep_tests [backend])
set_tests_properties(backend.cuda PROPERTIES ENVIRONMENT NEP_TEST_DEVICE=cuda SKIP_RETURN_CODE 77)

# The stand-in needs AddressSanitizer, which cannot run beside ThreadSanitizer.
if(NOT NEP_SANITIZE MATCHES thread)
  add_subdirectory(cuda_standin)
endif()

# These run the programs as a user does.
file(GLOB program_tests CONFIGURE_DEPENDS programs/test_*.py)
foreach(script ${program_tests})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE test_ programs. name ${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "NEP_BUILD=${PROJECT_BINARY_DIR};NEP_MPIRUN=${MPIEXEC_EXECUTABLE}")
endforeach()

# scripts/fuzz links this with libFuzzer. It is compiled here so that it stays in step.
add_library(nep_fuzz_entry OBJECT fuzz/readers.cpp)
target_link_libraries(nep_fuzz_entry PRIVATE output_layer ZLIB::ZLIB)
