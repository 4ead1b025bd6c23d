#include "apps/program.hpp"
#include "src/commands/explore_command.hpp"

int main(int argc, char** argv) {
  using namespace nep;
  ExploreOptions options;
  return run_program(parse_arguments(argc, argv, options), [&](const World& world) {
    run_exploration(world, options);
    return EXIT_SUCCESS;
  });
}
