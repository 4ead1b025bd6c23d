execute_process(COMMAND git -C ${PROJECT_SOURCE_DIR} rev-parse --short HEAD
  OUTPUT_VARIABLE NEP_COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT NEP_COMMIT)
  set(NEP_COMMIT unknown)
endif()
configure_file(version.hpp.in ${PROJECT_BINARY_DIR}/generated/apps/version.hpp)

file(GLOB parsers CONFIGURE_DEPENDS *_arguments.cpp)
add_library(nep_command_line STATIC command_line.cpp program.cpp ${parsers})
target_compile_options(nep_command_line PRIVATE -O1)  # it runs once
target_include_directories(nep_command_line PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(nep_command_line PUBLIC output_layer PRIVATE CLI11::CLI11)

set(NEP_PROGRAMS nep_train nep_predict nep_select nep_explore)
set(NEP_PROGRAMS ${NEP_PROGRAMS} PARENT_SCOPE)
foreach(program ${NEP_PROGRAMS})
  # The tests link the same main() to the CUDA stand-in.
  add_library(${program}_main OBJECT ${program}.cpp)
  target_link_libraries(${program}_main PUBLIC nep_command_line commands_layer)
  add_executable(${program})
  target_link_libraries(${program} PRIVATE ${program}_main nep_gpu)
endforeach()
target_link_libraries(nep_select PRIVATE nep_gpu_products)

# Installed programs keep finding a site's MPI and NCCL, and the prefix itself can be moved.
set_target_properties(${NEP_PROGRAMS} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${NEP_PROGRAMS})
