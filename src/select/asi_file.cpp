#include "src/select/asi_file.hpp"

#include <spdlog/fmt/compile.h>
#include <spdlog/fmt/fmt.h>

#include "src/parallel/joined_file.hpp"

namespace nep {
namespace {

// Column k holds the coefficients that a unit of GPUMD's feature k gives.
Floats coefficients_of_features(const Grader& grader, const ActiveAtoms& set) {
  const std::vector<FactorPair> features = grader.factors().features();
  Floats turned(set.rank(), features.size());
  for (Eigen::Index k = 0; k < turned.cols(); ++k) {
    for (int i = 0; i < set.rank(); ++i) {
      turned(i, k) =
          set.axes(set.kept[i][0], features[k][0]) * set.axes(set.kept[i][1], features[k][1]);
    }
  }
  return product(grader.products(), set.inverse, turned);
}

// The rows of a neuron that only carries the energy offsets are 0, as are the columns past the
// rank.
void write_block(std::string_view symbol, int size, const Floats& coefficients, JoinedFile& file) {
  std::string zeros;
  for (int i = 0; i < size; ++i) {
    zeros += "0 ";
  }
  file.append(fmt::format("{} {} {}\n", symbol, size, size));
  fmt::memory_buffer row;
  for (Eigen::Index k = 0; k < size; ++k) {
    const Eigen::Index filled = k < coefficients.cols() ? coefficients.rows() : 0;
    row.clear();
    for (Eigen::Index j = 0; j < filled; ++j) {
      fmt::format_to(fmt::appender(row), FMT_COMPILE("{} "), coefficients(j, k));
    }
    row.append(std::string_view(zeros).substr(2 * filled));
    row[row.size() - 1] = '\n';
    file.append({row.data(), row.size()});
  }
}

}  // namespace

void write_asi_file(const World& world, const std::filesystem::path& path, const Model& model,
                    const std::vector<Grader>& graders, const ActiveSet& set) {
  constexpr float untrained_grade = 1e9F;  // so that any such atom stops the MD
  const int types = model.architecture.types();
  const int size = model.neurons_in_file * (model.network.shape.descriptors + 2);
  std::optional<JoinedFile> file;
  world.agree([&] {
    file.emplace(world, path);
    for (int t = types * world.rank() / world.size(); t < types * (world.rank() + 1) / world.size();
         ++t) {
      write_block(element_symbol(model.architecture.elements[t]), size,
                  set.by_type[t].rank() > 0 ? coefficients_of_features(graders[t], set.by_type[t])
                                            : Floats::Constant(1, size, untrained_grade),
                  *file);
    }
  });
  file->commit();
}

}  // namespace nep
