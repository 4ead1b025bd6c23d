#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "src/backend/optimizer.hpp"
#include "src/base/random.hpp"
#include "src/parallel/world.hpp"

namespace nep::test {

const World& world();

// NEP_TEST_DEVICE=cuda turns the tests of the back ends from the CPU to CUDA.
bool testing_cuda();

struct Backend {
  std::string name;
  std::function<std::unique_ptr<Evaluator>(const Architecture&, Purpose)> make;
};
// One for each instruction set that this processor has.
std::vector<Backend> cpu_backends();
// Those, or CUDA.
std::vector<Backend> backends();

std::filesystem::path data_folder();
// Holds `text` until the next call.
std::string scratch_file(const std::string& text);
std::string read_text(const std::filesystem::path& path);
std::vector<Frame> read_frames(const std::string& path);

// Two or three types, with their own cutoffs.
Architecture small_architecture(Expansion radial, Expansion angular, int l_max, unsigned extras,
                                int neurons = 5, int types = 2);
Model random_model(const Architecture& architecture, Random& random);
// Labelled, in a skewed cell with about `volume` cubic angstroms an atom. Most atoms are of the
// first type, so that some neighbourhoods are dense and some are sparse.
Frame random_frame(const Architecture& architecture, int atoms, double volume, Random& random);

std::vector<PreparedFrame> prepare(const Model& model, const std::vector<Frame>& frames,
                                   Geometry geometry = testing_cuda() ? Geometry::bins
                                                                      : Geometry::pairs);
std::vector<Prediction> predict(const Backend& backend, const Model& model,
                                const std::vector<Frame>& frames, Purpose purpose);

// The largest difference, over the largest expected value.
double relative_error(const std::vector<double>& actual, const std::vector<double>& expected);
std::vector<double> flattened(const std::vector<Vector>& vectors);

}  // namespace nep::test
