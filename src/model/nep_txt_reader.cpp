#include <algorithm>

#include "src/model/nep_txt.hpp"
#include "src/model/nep_txt_header.hpp"
#include "src/model/nep_txt_layout.hpp"

namespace nep {
namespace {

constexpr std::size_t zbl_row_size = std::tuple_size_v<Zbl::Row>;
constexpr std::size_t old_zbl_row_size = 8;  // with three terms of the screening function

class NepTxtReader {
 public:
  explicit NepTxtReader(const std::string& path)
      : path_(path), records_(path), header_(read_header(records_)) {}

  Model read() {
    take_numbers();
    records_.refuse_the_rest();
    model_.architecture = header_.architecture;
    model_.neighbours = header_.neighbours;
    model_.neurons_in_file = neurons();
    const bool lifted = has_offset_neuron();
    model_.architecture.neurons -= lifted ? 1 : 0;
    model_.network = Network(model_.architecture.shape());
    read_networks(lifted);
    read_c();
    read_scaler();
    read_zbl_table();
    return std::move(model_);
  }

 private:
  bool is(NepFormat format) const { return header_.format == format; }
  int types() const { return header_.architecture.types(); }
  int neurons() const { return header_.architecture.neurons; }
  std::size_t descriptors() const { return header_.architecture.shape().descriptors; }
  bool types_share_a_network() const { return is(NepFormat::nep2) || is(NepFormat::nep3); }
  std::size_t network_size() const {
    return (descriptors() + 2) * neurons() + (is(NepFormat::nep5) ? 1 : 0);
  }
  std::size_t zbl_rows() const {
    return header_.zbl_table_follows ? types() * (types() + 1) / 2 : 0;
  }

  // Where the parts start in numbers_.
  std::size_t b1_start() const { return (types_share_a_network() ? 1 : types()) * network_size(); }
  std::size_t scaler_start() const {
    const Architecture& a = header_.architecture;
    const std::size_t per_pair = !is(NepFormat::nep2) ? a.radial.functions * a.radial.basis +
                                                            a.angular.functions * a.angular.basis
                                 : types() > 1 ? a.radial.functions + a.angular.functions
                                               : 0;
    return b1_start() + 1 + per_pair * types() * types();
  }
  std::size_t zbl_start() const { return scaler_start() + descriptors(); }

  void take_numbers() {
    if (!is(NepFormat::format1)) {
      const std::size_t with_old_table = zbl_start() + zbl_rows() * old_zbl_row_size;
      numbers_ = records_.take_block("", records_.block_size("") == with_old_table
                                             ? with_old_table
                                             : zbl_start() + zbl_rows() * zbl_row_size);
      return;
    }
    for (const auto& [name, size] : {std::pair{"parameters", scaler_start()},
                                     {"q_scaler", descriptors()},
                                     {"zbl_parameters", zbl_rows() * zbl_row_size}}) {
      std::ranges::copy(records_.take_block(name, size), std::back_inserter(numbers_));
    }
  }

  struct FileNetwork {
    const double* w0;  // [h][d]
    const double* b0;
    const double* w1;
  };

  FileNetwork file_network(int type) const {
    const double* const w0 = &numbers_[(types_share_a_network() ? 0 : type) * network_size()];
    const double* const b0 = w0 + descriptors() * neurons();
    return {w0, b0, b0 + neurons()};
  }

  bool has_offset_neuron() const {
    for (int t = 0; t < types(); ++t) {
      const FileNetwork file = file_network(t);
      if (file.b0[neurons() - 1] != offset_neuron_bias ||
          std::any_of(file.b0 - descriptors(), file.b0, [](double w) { return w != 0; })) {
        return false;
      }
    }
    return neurons() > 1;
  }

  void read_networks(bool lifted) {
    Network& network = model_.network;
    const Shape& shape = network.shape;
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
                               (is(NepFormat::nep5) ? file.w1[neurons()] : 0) -
                               numbers_[b1_start()] + header_.energy_reference[t]);
    }
  }

  void read_c() {
    Network& network = model_.network;
    const double* next = &numbers_[b1_start() + 1];
    for_each_c(network.shape, is(NepFormat::format1) ? COrder::pairs_first : COrder::pairs_last,
               [&](int i, int n, int k) {
                 if (!is(NepFormat::nep2)) {
                   network.parameters[i] = float(*next++);
                 } else if (n == k) {
                   network.parameters[i] = types() == 1 ? 1 : float(*next++);
                 }
               });
    NEP_ASSERT(next == &numbers_[scaler_start()]);
  }

  void read_scaler() {
    model_.scaler.assign(numbers_.data() + scaler_start(), numbers_.data() + zbl_start());
    for (int t = 0; t < types(); ++t) {
      std::ranges::copy(model_.scaler, &model_.network.scale[model_.network.input(t, 0)]);
    }
  }

  // The old form has all inner radii, then all outer ones, and then each pair's six coefficients.
  void read_zbl_table() {
    const double* const table = numbers_.data() + zbl_start();
    const std::size_t rows = zbl_rows();
    for (std::size_t i = 0; i < rows; ++i) {
      Zbl::Row& row = model_.architecture.zbl->table.emplace_back();
      if (numbers_.size() == zbl_start() + rows * zbl_row_size) {
        std::copy_n(table + i * zbl_row_size, zbl_row_size, row.begin());
        continue;
      }
      row = {table[i], table[rows + i]};
      std::copy_n(table + 2 * rows + 6 * i, 6, row.begin() + 2);
      if (row[0] < 0 || row[1] <= row[0]) {
        Place{path_}.fail("the file ends inside its ZBL table");
      }
    }
  }

  const std::string& path_;
  NepTxtRecords records_;
  const NepTxtHeader header_;
  std::vector<double> numbers_;
  Model model_;
};

}  // namespace

Model read_nep_txt(const std::string& path) { return NepTxtReader(path).read(); }

}  // namespace nep
