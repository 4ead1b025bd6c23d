#include "apps/program.hpp"
#include "src/commands/select_command.hpp"
#include "src/select/products.hpp"

int main(int argc, char** argv) {
  using namespace nep;
  SelectOptions options;
  return run_program(parse_arguments(argc, argv, options, "\n" + blas_version()),
                     [&](const World& world) {
                       run_selection(world, options);
                       return EXIT_SUCCESS;
                     });
}
