#include "apps/program.hpp"
#include "src/commands/train_command.hpp"

int main(int argc, char** argv) {
  using namespace nep;
  TrainOptions options;
  return run_program(parse_arguments(argc, argv, options),
                     [&](const World& world) { return run_training(world, options); });
}
