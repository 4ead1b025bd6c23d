#include "src/output/loss_file.hpp"

namespace nep {

std::string format_loss_file(const std::vector<EpochRecord>& epochs, Dialect dialect,
                             bool has_test) {
  const bool gpumd = follows_gpumd(dialect);
  const std::size_t sets = has_test || gpumd ? 2 : 1;
  // The header is GPUMD's, by which calorine tells the ten-column layouts apart.
  std::string text = gpumd ? "# columns generation total L1 L2" : "# columns generation total";
  for (std::size_t set = 0; set < sets; ++set) {
    const char* const name = set == 0 ? "train" : "test";
    text += fmt::format(" rmse_energy_{0} rmse_force_{0} rmse_virial_{0}", name);
    text += gpumd ? "" : fmt::format(" rmse_stress_{}", name);
  }
  text += '\n';
  for (std::size_t epoch = 0; epoch < epochs.size(); ++epoch) {
    text += fmt::format("{} {:.6e}{}", epoch + 1, epochs[epoch].loss, gpumd ? " 0 0" : "");
    for (std::size_t set = 0; set < sets; ++set) {
      const auto& rmse = set == 0 ? epochs[epoch].training_rmse : epochs[epoch].test_rmse;
      text += fmt::format(" {:.6f} {:.6f} {:.6f}", rmse[0], rmse[1], rmse[2]);
      text += gpumd ? "" : fmt::format(" {:.4f}", rmse[3]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace nep
