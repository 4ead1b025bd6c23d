#include <spdlog/fmt/compile.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "src/base/elements.hpp"
#include "src/model/nep_txt.hpp"
#include "src/model/nep_txt_layout.hpp"

namespace nep {
namespace {

// One number a line, with the fewest digits that read back exactly.
struct NumberLines {
  std::string text;
  std::size_t count = 0;

  void put(auto number) {
    std::array<char, 32> digits{};
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}\n"), number));
    ++count;
  }
  std::string as_block(std::string_view name) const {
    return count == 0 ? "" : fmt::format("@ {} {}\n{}", name, count, text);
  }
};

// A model as the files hold it: its inputs are not centred, and all types scale them alike.
class FileModel {
 public:
  explicit FileModel(const Model& model)
      : model_(model), network_(model.network), offsets_(model.offsets) {
    const Shape& shape = network_.shape;
    NEP_ASSERT(std::ssize(offsets_) == shape.types &&
               std::ssize(model.scaler) == shape.descriptors);
    const std::vector<float> uncentred(shape.descriptors);
    for (int t = 0; t < shape.types; ++t) {
      network_.renormalize(t, uncentred.data(), model.scaler.data());
      offsets_[t] += network_.parameters[shape.energy_offset(t)];
    }
  }

  const std::vector<double>& offsets() const { return offsets_; }

  // The lines from `zbl` to `basis_size`.
  std::string size_lines() const {
    const Architecture& a = model_.architecture;
    return fmt::format("{}cutoff {} {} {}\nn_max {} {}\nbasis_size {} {}\n",
                       a.zbl ? fmt::format("zbl {}\n", a.zbl_values()) : "", a.cutoff_values(),
                       model_.neighbours.radial, model_.neighbours.angular, a.radial.functions - 1,
                       a.angular.functions - 1, a.radial.basis - 1, a.angular.basis - 1);
  }

  NumberLines parameters(bool offset_neuron, double b1, COrder order) {
    NumberLines lines;
    for (int t = 0; t < network_.shape.types; ++t) {
      put_network(t, offset_neuron, lines);
    }
    lines.put(b1);
    for_each_c(network_.shape, order,
               [&](int i, int /*n*/, int /*k*/) { lines.put(network_.parameters[i]); });
    return lines;
  }

  NumberLines scaler() const {
    NumberLines lines;
    for (const float scale : model_.scaler) {
      lines.put(scale);
    }
    return lines;
  }

  NumberLines zbl_table() const {
    NumberLines lines;
    const Zbl zbl = model_.architecture.zbl.value_or(Zbl{});
    for (const Zbl::Row& row : zbl.table) {
      for (const double value : row) {
        lines.put(value);
      }
    }
    return lines;
  }

 private:
  void put_network(int t, bool offset_neuron, NumberLines& lines) {
    const Shape& shape = network_.shape;
    const auto put_neurons = [&](int first, float sign, double for_offset_neuron) {
      for (int h = 0; h < shape.neurons; ++h) {
        lines.put(sign * network_.parameters[first + h]);
      }
      if (offset_neuron) {
        lines.put(for_offset_neuron);
      }
    };
    for (int h = 0; h < shape.neurons + (offset_neuron ? 1 : 0); ++h) {
      for (int d = 0; d < shape.descriptors; ++d) {
        lines.put(h < shape.neurons ? network_.weight(t, d, h) : 0.F);
      }
    }
    put_neurons(shape.bias(t), -1, offset_neuron_bias);
    put_neurons(shape.output_weights(t), 1, offsets_[t]);
  }

  const Model& model_;
  Network network_;
  std::vector<double> offsets_;
};

}  // namespace

std::string format_nep_txt(const Model& model) {
  const Architecture& a = model.architecture;
  FileModel file(model);
  const double first_offset = file.offsets()[0];
  const bool offset_neuron = std::ranges::count(file.offsets(), first_offset) != a.types();
  return fmt::format("nep4{} {} {}\n{}l_max {}\nANN {} 0\n", a.zbl ? "_zbl" : "", a.types(),
                     element_list(a.elements), file.size_lines(), a.l_max_values(),
                     model.network.shape.neurons + (offset_neuron ? 1 : 0)) +
         file.parameters(offset_neuron, offset_neuron ? 0 : -first_offset, COrder::pairs_last)
             .text +
         file.scaler().text + file.zbl_table().text;
}

std::string format_nep_format1(const Model& model) {
  const Architecture& a = model.architecture;
  FileModel file(model);
  std::array<unsigned, extra_invariant_count> flags{};
  for (unsigned i = 0; i < flags.size(); ++i) {
    flags[i] = (a.extras >> i & 1U) * (i == 0 ? 2 : 1);  // q222 is 0 or 2
  }
  return fmt::format(
             "nep {} {}\nformat_version 1\nmodel nep\n{}l_max {} {}\nann {} 0\n"
             "energy_reference {}\n",
             a.types(), element_list(a.elements), file.size_lines(), a.l_max, fmt::join(flags, " "),
             model.network.shape.neurons, fmt::join(file.offsets(), " ")) +
         file.parameters(false, 0, COrder::pairs_first).as_block("parameters") +
         file.scaler().as_block("q_scaler") + file.zbl_table().as_block("zbl_parameters");
}

}  // namespace nep
