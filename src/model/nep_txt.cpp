#include "src/model/nep_txt.hpp"

#include <spdlog/fmt/compile.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "src/base/elements.hpp"
#include "src/base/line_reader.hpp"
#include "src/base/text.hpp"
#include "src/model/keyword_line.hpp"

namespace nep {
namespace {

constexpr double offset_neuron_bias = -20;  // its tanh is exactly 1
constexpr int max_neurons_read = 1000;

// Calls visit(index) for each c, in the file's order: radial then angular, each [n][k][t][u].
template <class Visit>
void for_each_c(const Shape& shape, Visit visit) {
  for (const bool radial : {true, false}) {
    const Expansion& expansion = radial ? shape.radial : shape.angular;
    for (int n = 0; n < expansion.functions; ++n) {
      for (int k = 0; k < expansion.basis; ++k) {
        for (int t = 0; t < shape.types; ++t) {
          for (int u = 0; u < shape.types; ++u) {
            visit((radial ? shape.radial_c(t, u) : shape.angular_c(t, u)) + k * expansion.width() +
                  n);
          }
        }
      }
    }
  }
}

class NepTxtReader {
 public:
  explicit NepTxtReader(const std::string& path) : lines_(path) {}

  Model read() {
    read_header();
    read_numbers();
    const bool lifted = has_offset_neuron();
    model_.architecture.neurons = model_.neurons_in_file - (lifted ? 1 : 0);
    model_.network = Network(model_.architecture.shape());
    read_networks(lifted);

    Network& network = model_.network;
    const double* next = numbers_.data() + network_count() * network_numbers() + 1;
    for_each_c(network.shape, [&](int i) { network.parameters[i] = float(*next++); });
    model_.scaler.assign(next, next + descriptors());
    next += descriptors();
    for (int t = 0; t < network.shape.types; ++t) {
      std::ranges::copy(model_.scaler, &network.scale[network.input(t, 0)]);
    }
    for (std::size_t i = 0; i < zbl_rows(); ++i, next += std::tuple_size_v<Zbl::Row>) {
      std::copy_n(next, std::tuple_size_v<Zbl::Row>,
                  model_.architecture.zbl->table.emplace_back().begin());
    }
    return std::move(model_);
  }

 private:
  KeywordLine next_line(std::string_view keyword) {
    std::optional<std::string_view> line;
    while ((line = lines_.next()) && trim(*line).empty()) {
    }
    if (!line) {
      lines_.place().fail("the file ends before its {} line", keyword);
    }
    KeywordLine parsed(*line, lines_.place());
    if (!equal_ignoring_case(parsed.keyword().substr(0, keyword.size()), keyword)) {
      parsed.fail("expected the {} line of a NEP model, but found {}", keyword, quote(*line));
    }
    return parsed;
  }

  // Returns whether the model has ZBL.
  bool read_kind(const KeywordLine& line) {
    const std::string& kind = line.keyword();
    for (const char* other : {"dipole", "polarizability", "temperature", "charge", "vdw"}) {
      if (kind.find(other) != std::string::npos) {
        line.fail("{} is a {} model; only plain potentials are supported", quote(kind), other);
      }
    }
    version_ = kind.size() > 3 ? kind[3] - '0' : 0;
    if (version_ < 3 || version_ > 5 || (kind.size() > 4 && kind.substr(4) != "_zbl")) {
      line.fail("{} is not supported; the kinds are nep3, nep4 and nep5, each also with _zbl",
                quote(kind));
    }
    model_.architecture.elements = line.elements();
    return kind.size() > 4;
  }

  void read_zbl(const KeywordLine& line) {
    line.expect(2, 3);
    Zbl& zbl = model_.architecture.zbl.emplace();
    zbl.inner = line.real(0, 0, max_cutoff);
    zbl.outer = line.real(1, zbl.inner, max_cutoff);
    if (line.count() == 3) {
      zbl.typewise_factor = line.positive(2);
    }
  }

  void read_header() {
    Architecture& a = model_.architecture;
    if (read_kind(next_line("nep"))) {
      read_zbl(next_line("zbl"));
    }
    const KeywordLine cutoff = next_line("cutoff");
    if (cutoff.count() != 4 && cutoff.count() != 2 * a.types() + 2) {
      cutoff.fail("cutoff needs one pair of cutoffs, or one for each type, and two counts");
    }
    a.cutoffs = cutoff.cutoffs(cutoff.count() / 2 - 1, a.types());
    model_.neighbours = {cutoff.integer(cutoff.count() - 2, 0),
                         cutoff.integer(cutoff.count() - 1, 0)};
    std::tie(a.radial.functions, a.angular.functions) = next_line("n_max").counts(max_functions);
    std::tie(a.radial.basis, a.angular.basis) = next_line("basis_size").counts(max_basis);
    std::tie(a.l_max, a.extras) = next_line("l_max").l_max_and_extras();
    const KeywordLine ann = next_line("ANN");
    a.neurons = model_.neurons_in_file = ann.neurons(max_neurons_read);
  }

  std::size_t descriptors() const { return model_.architecture.shape().descriptors; }
  std::size_t network_count() const { return version_ == 3 ? 1 : model_.architecture.types(); }
  std::size_t network_numbers() const {
    return (descriptors() + 2) * model_.neurons_in_file + (version_ == 5 ? 1 : 0);
  }
  std::size_t zbl_rows() const {
    const Architecture& a = model_.architecture;
    return a.zbl && a.zbl->outer == 0 ? a.types() * (a.types() + 1) / 2 : 0;
  }

  void read_numbers() {
    const Architecture& a = model_.architecture;
    const std::size_t of_pair =
        a.radial.functions * a.radial.basis + a.angular.functions * a.angular.basis;
    const std::size_t expected = network_count() * network_numbers() + 1 +
                                 of_pair * a.types() * a.types() + descriptors() +
                                 zbl_rows() * std::tuple_size_v<Zbl::Row>;
    while (const std::optional<std::string_view> line = lines_.next()) {
      const std::string_view word = trim(line->substr(0, line->find('#')));
      if (word.empty()) {
        continue;
      }
      const double value = parse_real(word).value_or(NAN);
      if (!std::isfinite(float(value))) {
        lines_.place().fail("expected one finite number, but found {}", quote(word));
      }
      if (numbers_.size() == expected) {
        lines_.place().fail("the header calls for {} numbers, but more follow", expected);
      }
      numbers_.push_back(value);
    }
    if (numbers_.size() < expected) {
      lines_.place().fail("the file ends after {} of the {} numbers that its header calls for",
                          numbers_.size(), expected);
    }
  }

  struct FileNetwork {
    const double* w0;  // [h][d]
    const double* b0;
    const double* w1;
  };

  FileNetwork file_network(int type) const {
    const double* const w0 = numbers_.data() + (version_ == 3 ? 0 : type) * network_numbers();
    const double* const b0 = w0 + descriptors() * model_.neurons_in_file;
    return {w0, b0, b0 + model_.neurons_in_file};
  }

  bool has_offset_neuron() const {
    for (int t = 0; t < model_.architecture.types(); ++t) {
      const FileNetwork file = file_network(t);
      if (file.b0[model_.neurons_in_file - 1] != offset_neuron_bias ||
          std::any_of(file.b0 - descriptors(), file.b0, [](double w) { return w != 0; })) {
        return false;
      }
    }
    return model_.neurons_in_file > 1;
  }

  void read_networks(bool lifted) {
    Network& network = model_.network;
    const Shape& shape = network.shape;
    const double b1 = numbers_[network_count() * network_numbers()];
    for (int t = 0; t < shape.types; ++t) {
      const FileNetwork file = file_network(t);
      for (int h = 0; h < shape.neurons; ++h) {
        for (int d = 0; d < shape.descriptors; ++d) {
          network.weight(t, d, h) = float(file.w0[h * shape.descriptors + d]);
        }
        network.parameters[shape.bias(t) + h] = float(-file.b0[h]);
        network.parameters[shape.output_weights(t) + h] = float(file.w1[h]);
      }
      model_.offsets.push_back((lifted ? file.w1[shape.neurons] : 0) -
                               (version_ == 5 ? file.w1[model_.neurons_in_file] : 0) - b1);
    }
  }

  LineReader lines_;
  Model model_;
  int version_ = 0;
  std::vector<double> numbers_;
};

}  // namespace

Model read_nep_txt(const std::string& path) { return NepTxtReader(path).read(); }

std::string format_nep_txt(const Model& model) {
  const Architecture& a = model.architecture;
  Network network = model.network;
  const Shape& shape = network.shape;
  std::vector<double> offsets = model.offsets;
  const std::vector<float> uncentred(shape.descriptors);
  for (int t = 0; t < shape.types; ++t) {
    network.renormalize(t, uncentred.data(), model.scaler.data());
    offsets[t] += network.parameters[shape.energy_offset(t)];
  }
  const bool offset_neuron = std::ranges::count(offsets, offsets[0]) != shape.types;

  std::string text = fmt::format(
      "nep4{} {} {}\n{}cutoff {} {} {}\nn_max {} {}\nbasis_size {} {}\nl_max {}\nANN {} 0\n",
      a.zbl ? "_zbl" : "", a.types(), element_list(a.elements),
      a.zbl ? fmt::format("zbl {}\n", a.zbl_values()) : "", a.cutoff_values(),
      model.neighbours.radial, model.neighbours.angular, a.radial.functions - 1,
      a.angular.functions - 1, a.radial.basis - 1, a.angular.basis - 1, a.l_max_values(),
      shape.neurons + (offset_neuron ? 1 : 0));
  const auto put = [&](auto number) {  // with the fewest digits that read back exactly
    std::array<char, 32> digits{};
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}\n"), number));
  };
  for (int t = 0; t < shape.types; ++t) {
    const auto put_neurons = [&](auto of_neuron, double of_offset_neuron) {
      for (int h = 0; h < shape.neurons; ++h) {
        put(of_neuron(h));
      }
      if (offset_neuron) {
        put(of_offset_neuron);
      }
    };
    for (int h = 0; h < shape.neurons + (offset_neuron ? 1 : 0); ++h) {
      for (int d = 0; d < shape.descriptors; ++d) {
        put(h < shape.neurons ? network.weight(t, d, h) : 0.F);
      }
    }
    put_neurons([&](int h) { return -network.parameters[shape.bias(t) + h]; }, offset_neuron_bias);
    put_neurons([&](int h) { return network.parameters[shape.output_weights(t) + h]; }, offsets[t]);
  }
  put(offset_neuron ? 0 : -offsets[0]);
  for_each_c(shape, [&](int i) { put(network.parameters[i]); });
  std::ranges::for_each(model.scaler, put);
  if (a.zbl) {
    for (const Zbl::Row& row : a.zbl->table) {
      std::ranges::for_each(row, put);
    }
  }
  return text;
}

}  // namespace nep
