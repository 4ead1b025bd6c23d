#include "tests/unit/support.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>

#include "src/backend/cpu/cpu_evaluator.hpp"
#include "src/backend/cuda/cuda_backend.hpp"
#include "src/base/output_file.hpp"
#include "src/data/xyz_reader.hpp"
#include "src/train/initial_network.hpp"

namespace nep::test {

const World& world() {
  static const World instance;
  return instance;
}

bool testing_cuda() {
  const char* const device = std::getenv("NEP_TEST_DEVICE");
  return device != nullptr && std::string_view(device) == "cuda";
}

std::vector<Backend> cpu_backends() {
  std::vector<Backend> all;
  for (const cpu::InstructionSet& set : cpu::usable_instruction_sets()) {
    all.push_back({set.name, [set](const Architecture& architecture, Purpose purpose) {
                     return std::make_unique<cpu::CpuEvaluator>(architecture, purpose, *set.step);
                   }});
  }
  return all;
}

std::vector<Backend> backends() {
  if (!testing_cuda()) {
    return cpu_backends();
  }
  return {{"CUDA", [](const Architecture& architecture, Purpose purpose) {
             return cuda::make_evaluator(architecture, purpose);
           }}};
}

std::filesystem::path data_folder() {
  const char* const moved = std::getenv("NEP_TEST_DATA");
  return moved != nullptr ? moved : NEP_TEST_DATA;
}

std::string scratch_file(const std::string& text) {
  static const struct Scratch {
    std::string path =
        std::filesystem::temp_directory_path() / fmt::format("nep-test-{}", getpid());
    ~Scratch() { unlink(path.c_str()); }
  } scratch;
  write_file(scratch.path, text);
  return scratch.path;
}

std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::vector<Frame> read_frames(const std::string& path) {
  XyzReader reader({path}, {});
  std::vector<Frame> frames;
  while (std::optional<Frame> frame = reader.next()) {
    frames.push_back(std::move(*frame));
  }
  return frames;
}

Architecture small_architecture(Expansion radial, Expansion angular, int l_max, unsigned extras,
                                int neurons, int types) {
  Architecture architecture{
      {14, 6, 8}, {{4.6, 4.2}, {4.0, 3.4}, {4.2, 3.0}}, radial, angular, l_max, extras, neurons,
      {}};
  architecture.elements.resize(types);
  architecture.cutoffs.resize(types);
  return architecture;
}

Model random_model(const Architecture& architecture, Random& random) {
  const Shape shape = architecture.shape();
  Model model{architecture, random_network(shape, random.next(), false), {}, {}, {50, 20}};
  for (int d = 0; d < shape.descriptors; ++d) {
    model.scaler.push_back(float(random.uniform(0.2, 0.6)));
  }
  for (int t = 0; t < shape.types; ++t) {
    model.offsets.push_back(random.uniform(-1, 1));
    model.network.parameters[shape.energy_offset(t)] = float(random.uniform(-1, 1));
    for (int d = 0; d < shape.descriptors; ++d) {
      model.network.mean[model.network.input(t, d)] = float(random.uniform(-1, 1));
      model.network.scale[model.network.input(t, d)] = model.scaler[d];
    }
    for (int i = shape.radial_c(t, 0); i < shape.weights(t + 1); ++i) {
      model.network.parameters[i] *= float(random.uniform(0, 1));  // unlike for each neighbour type
    }
  }
  return model;
}

Frame random_frame(const Architecture& architecture, int atoms, double volume, Random& random) {
  Frame frame;
  const double edge = std::cbrt(atoms * volume);
  for (int i = 0; i < 9; ++i) {
    frame.cell[i / 3][i % 3] = edge * ((i % 4 == 0 ? 1 : 0) + random.uniform(-0.2, 0.2));
  }
  frame.periodic.fill(true);
  frame.has_energy = frame.has_virial = true;
  frame.energy = random.uniform(-1, 1) * atoms;
  for (double& component : frame.virial) {
    component = random.uniform(-1, 1) * atoms;
  }
  const auto vector = [&](double size) {
    return Vector{random.uniform(-size, size), random.uniform(-size, size),
                  random.uniform(-size, size)};
  };
  for (int i = 0; i < atoms; ++i) {
    const int type = i % 3 == 1 ? 1 + i / 3 % 2 : 0;
    frame.elements.push_back(architecture.elements[type % architecture.types()]);
    frame.positions.push_back(vector(2 * edge));
    frame.forces.push_back(vector(1));
  }
  return frame;
}

std::vector<PreparedFrame> prepare(const Model& model, const std::vector<Frame>& frames,
                                   Geometry geometry) {
  const FramePreparer preparer(model.architecture, model.offsets, {"test"});
  std::vector<PreparedFrame> prepared;
  std::ranges::transform(frames, std::back_inserter(prepared),
                         [&](const Frame& frame) { return preparer(frame, geometry); });
  return prepared;
}

std::vector<Prediction> predict(const Backend& backend, const Model& model,
                                const std::vector<Frame>& frames, Purpose purpose) {
  const std::unique_ptr<Evaluator> evaluator = backend.make(model.architecture, purpose);
  evaluator->set_network(model.network);
  const std::vector<PreparedFrame> prepared = prepare(model, frames, evaluator->geometry());
  evaluator->load(prepared, Keep::pairs);
  std::vector<int> all(frames.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Prediction> predictions = evaluator->predict(all, true);
  for (const int i : all) {
    predictions[i] = prepared[i].complete(predictions[i]);
  }
  return predictions;
}

double relative_error(const std::vector<double>& actual, const std::vector<double>& expected) {
  double error = actual.size() == expected.size() ? 0 : INFINITY;
  double largest = 0;
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    error =
        std::isfinite(actual[i]) ? std::max(error, std::abs(actual[i] - expected[i])) : INFINITY;
    largest = std::max(largest, std::abs(expected[i]));
  }
  return error / largest;
}

std::vector<double> flattened(const std::vector<Vector>& vectors) {
  std::vector<double> numbers;
  for (const Vector& vector : vectors) {
    numbers.insert(numbers.end(), vector.begin(), vector.end());
  }
  return numbers;
}

}  // namespace nep::test
