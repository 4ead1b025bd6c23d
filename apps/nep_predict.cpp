#include "apps/program.hpp"
#include "src/commands/predict_command.hpp"

int main(int argc, char** argv) {
  using namespace nep;
  PredictOptions options;
  return run_program(parse_arguments(argc, argv, options), [&](const World& world) {
    run_prediction(world, options);
    return EXIT_SUCCESS;
  });
}
