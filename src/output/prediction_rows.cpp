#include "src/output/prediction_rows.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "src/data/key_values.hpp"

namespace nep {
namespace {

// Numbers have the fewest digits that read back exactly. Values that were computed in single
// precision are printed as floats.
class RowWriter {
 public:
  RowWriter(std::string& text, std::size_t numbers) : text_(text) {
    const std::size_t used = text.size();
    text.resize(used + numbers * longest_number);
    next_ = text.data() + used;
  }
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;
  ~RowWriter() { text_.resize(next_ - text_.data()); }

  template <class Number>
  void put(Number number) {
    next_ = std::to_chars(next_, next_ + longest_number, number).ptr;
    *next_++ = ' ';
  }
  // To 1e-8, which is four times as quick.
  void put_force(double force) {
    constexpr std::uint32_t one = 100'000'000;
    if (!(std::abs(force) < 1e10)) {
      put(force);
      return;
    }
    const auto units =
        std::uint64_t(std::abs(force) * one + 0.5);  // NOLINT(bugprone-incorrect-roundings)
    *next_ = '-';
    next_ += force < 0 ? 1 : 0;
    char* const point = std::to_chars(next_, next_ + 11, units / one).ptr;
    next_ = std::to_chars(point, point + 9, std::uint32_t(units % one) + one).ptr;
    *point = '.';  // over the 1 that kept the leading zeros
    *next_++ = ' ';
  }
  void put(double value, Target::Digits digits) {
    if (digits == Target::Digits::fixed) {
      put_force(value);
    } else if (digits == Target::Digits::single_precision) {
      put(float(value));
    } else {
      put(value);
    }
  }
  void end_row() { next_[-1] = '\n'; }

 private:
  static constexpr std::size_t longest_number = 32;

  std::string& text_;
  char* next_;
};

void append_target(const Target& target, const Frame& frame, const Prediction& prediction,
                   std::string& text) {
  const Target::Values predicted = target.predicted(prediction);
  const Target::Values labels = target.labels(frame);
  const double divisor = target.divisor(frame);
  RowWriter rows(text, 2 * predicted.size());
  for (std::size_t first = 0; first < predicted.size(); first += target.row_width) {
    for (std::size_t i = first; i < first + target.row_width; ++i) {
      rows.put(predicted[i] / divisor, target.digits);
    }
    for (std::size_t i = first; i < first + target.row_width; ++i) {
      rows.put(labels.empty() ? target.missing : labels[i] / divisor, target.digits);
    }
    rows.end_row();
  }
}

void append_descriptors(int atoms, const std::vector<float>& values, DescriptorRows kind,
                        std::string& text) {
  const std::size_t width = values.size() / atoms;
  const std::size_t rows = kind == DescriptorRows::atom ? atoms : 1;
  RowWriter out(text, rows * width);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t d = 0; d < width; ++d) {
      double sum = 0;
      for (std::size_t atom = row; atom < std::size_t(atoms); atom += rows) {
        sum += values[atom * width + d];
      }
      out.put(float(sum * double(rows) / atoms));
    }
    out.end_row();
  }
}

// `forces` may be empty. `keys` ends the header.
void append_xyz(const Frame& frame, const std::vector<Vector>& forces, std::string_view keys,
                std::string& text) {
  const auto& [a, b, c] = frame.cell;
  const auto flag = [&](int axis) { return frame.periodic[axis] ? 'T' : 'F'; };
  text += fmt::format("{}\n", frame.atoms());
  if (frame.cell != FrameHeader().cell) {
    text += fmt::format("Lattice=\"{} {} {}\" ", fmt::join(a, " "), fmt::join(b, " "),
                        fmt::join(c, " "));
  }
  text += fmt::format("Properties=species:S:1:pos:R:3{} pbc=\"{} {} {}\" {}\n",
                      forces.empty() ? "" : ":forces:R:3", flag(0), flag(1), flag(2), keys);
  for (int i = 0; i < frame.atoms(); ++i) {
    text.append(element_symbol(frame.elements[i])).push_back(' ');
    RowWriter row(text, 6);
    for (const double coordinate : frame.positions[i]) {
      row.put(coordinate);
    }
    for (int axis = 0; axis < 3 && !forces.empty(); ++axis) {
      row.put_force(forces[i][axis]);
    }
    row.end_row();
  }
}

std::string predicted_keys(const Frame& frame, const Prediction& prediction) {
  const auto matrix = [&](double factor) {
    const auto [xx, yy, zz, xy, yz, zx] = prediction.virial;
    std::array<float, 9> values{};
    std::ranges::transform(std::array{xx, xy, zx, xy, yy, yz, zx, yz, zz}, values.begin(),
                           [&](double x) { return float(x * factor); });
    return fmt::format("{}", fmt::join(values, " "));
  };
  std::string keys = fmt::format("energy={:#} virial=\"{}\"", prediction.energy, matrix(1));
  if (frame.volume() > 0) {
    keys += fmt::format(" stress=\"{}\"", matrix(-1 / frame.volume()));
  }
  if (!frame.config_type.empty()) {
    keys += " config_type=" + quoted_value(frame.config_type);
  }
  return keys + " labelled_by=NEP";
}

}  // namespace

std::string unlabelled_xyz(const Frame& frame, std::string_view keys) {
  std::string text;
  append_xyz(frame, {}, keys, text);
  return text;
}

void PredictionRows::append(const Frame& frame, const Prediction& prediction,
                            const RowOptions& options) {
  for (int kind = 0; kind < target::count; ++kind) {
    append_target(targets[kind], frame, prediction, text[kind]);
  }
  if (options.descriptors != DescriptorRows::none) {
    append_descriptors(frame.atoms(), prediction.descriptors, options.descriptors,
                       text[descriptor]);
  }
  if (options.xyz) {
    append_xyz(frame, prediction.forces, predicted_keys(frame, prediction), text[xyz]);
  }
}

void PredictionRows::append(const PredictionRows& other) {
  for (int kind = 0; kind < kinds; ++kind) {
    text[kind] += other.text[kind];
  }
}

}  // namespace nep
