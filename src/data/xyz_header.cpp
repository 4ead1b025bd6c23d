#include "src/data/xyz_header.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr double virial_tolerance = 1e-3;  // eV/atom, between two forms of one label

double length_of(const Vector& v) { return std::hypot(v[0], v[1], v[2]); }

bool same_values(std::string_view a, std::string_view b) {
  return std::ranges::equal(value_items(a), value_items(b), [](auto x, auto y) {
    return x == y || (parse_real(x) && parse_real(x) == parse_real(y));
  });
}

bool parse_logical(std::string_view word, const Place& place) {
  const std::string lower = lower_case(word);
  if (lower == "t" || lower == "true" || lower == "1" || lower == ".true.") {
    return true;
  }
  if (lower != "f" && lower != "false" && lower != "0" && lower != ".false.") {
    place.fail("pbc holds {}, which is neither T nor F", quote(word));
  }
  return false;
}

double largest_difference(const std::array<double, 6>& a, const std::array<double, 6>& b,
                          double sign_of_b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    largest = std::max(largest, std::abs(a[i] - sign_of_b * b[i]));
  }
  return largest;
}

// Whether the periodic edges of the cell span as many dimensions as there are such edges.
bool spans_its_dimensions(const FrameHeader& frame) {
  std::vector<Vector> edges;
  double product = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (frame.periodic[axis]) {
      edges.push_back(frame.cell[axis]);
      product *= length_of(frame.cell[axis]);
    }
  }
  double spanned = edges.size() == 3 ? frame.volume() : product;
  if (edges.size() == 2) {
    const Vector& a = edges[0];
    const Vector& b = edges[1];
    spanned = length_of(
        {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]});
  }
  return spanned > 1e-6 * product;
}

}  // namespace

double checked_real(std::string_view word, std::string_view what, double limit,
                    const Place& place) {
  const std::optional<double> value = parse_real(word);
  if (!value) {
    place.fail("{} is not a number: {}", what, quote(word));
  }
  if (!std::isfinite(*value)) {
    place.fail("{} is not finite: {}", what, quote(word));
  }
  if (std::abs(*value) > limit) {
    place.fail("{} is past the limit of {:g}: {}", what, limit, quote(word));
  }
  return *value;
}

void HeaderReader::read(std::string_view line, const Place& place, int atoms, Frame& frame) {
  place_ = place;
  parse_key_values(line, place, pairs_);
  const std::string_view* const properties = find("Properties");
  properties_ = properties != nullptr ? *properties : "species:S:1:pos:R:3";
  read_cell(frame);
  if (!options_.geometry_only) {
    read_energy(frame);
    read_virial(atoms, frame);
    read_weights(frame);
  }
  // Not through find(): a name that is given twice changes no result, so it is no fault.
  for (const KeyValue& pair : pairs_) {
    if (equal_ignoring_case(pair.key, "config_type")) {
      frame.config_type = valid_utf8(string_value(pair.value));
    } else if (equal_ignoring_case(pair.key, "labelled_by")) {
      frame.labelled_by_model = equal_ignoring_case(pair.value, "NEP");
    }
  }
}

const std::string_view* HeaderReader::find(std::string_view key) const {
  const std::string_view* found = nullptr;
  for (const KeyValue& pair : pairs_) {
    if (pair.key.size() == key.size() && equal_ignoring_case(pair.key, key)) {
      if (found != nullptr && !same_values(*found, pair.value)) {
        place_.fail("{} is given twice, with different values", key);
      }
      found = &pair.value;
    }
  }
  return found;
}

// Empty only if the key is absent.
std::vector<double> HeaderReader::numbers(std::string_view key, double limit) const {
  std::vector<double> values;
  if (const std::string_view* const value = find(key)) {
    const std::vector<std::string_view> items = value_items(*value);
    values.reserve(items.size());
    for (const std::string_view item : items) {
      values.push_back(checked_real(item, key, limit, place_));
    }
    if (values.empty()) {
      place_.fail("{} has no value", key);
    }
  }
  return values;
}

std::optional<double> HeaderReader::scalar(std::string_view key) const {
  const std::vector<double> values = numbers(key, max_label);
  if (values.size() > 1) {
    place_.fail("{} is not one number: {}", key, quote(*find(key)));
  }
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

std::optional<HeaderReader::Tensor> HeaderReader::tensor(std::string_view key,
                                                         bool voigt_allowed) const {
  const std::vector<double> t = numbers(key, max_label);
  if (t.empty()) {
    return std::nullopt;
  }
  if (t.size() == 6 && voigt_allowed) {
    return Tensor{t[0], t[1], t[2], t[5], t[3], t[4]};
  }
  if (t.size() != 9) {
    place_.fail("{} has {} numbers{}; give all 9", key, t.size(),
                t.size() == 6 ? ", whose order is ambiguous" : "");
  }
  const double asymmetry =
      std::max({std::abs(t[1] - t[3]), std::abs(t[5] - t[7]), std::abs(t[2] - t[6])});
  const double size = std::max(std::ranges::max(t), -std::ranges::min(t));
  tally_.with_asymmetric_virial += asymmetry > 1e-3 * size + 1e-5 ? 1 : 0;
  return Tensor{t[0], t[4], t[8], (t[1] + t[3]) / 2, (t[5] + t[7]) / 2, (t[2] + t[6]) / 2};
}

std::optional<HeaderReader::Tensor> HeaderReader::virial_of_stress(std::string_view key,
                                                                   const FrameHeader& frame) const {
  std::optional<Tensor> stress = tensor(key, true);
  if (!stress) {
    return std::nullopt;
  }
  if (frame.volume() == 0) {
    place_.fail("{} needs a Lattice with a volume", key);
  }
  const std::string_view* const unit = find("stress_unit");
  if (options_.stress_unit == StressUnit::unstated && unit != nullptr &&
      !lower_case(*unit).starts_with("ev")) {
    place_.fail("stress_unit is {}; say how to read it with --stress-unit", quote(*unit));
  }
  double factor = -frame.volume();
  if (options_.stress_unit == StressUnit::gpa) {
    factor /= gpa_per_ev_per_cubic_angstrom;
  } else if (options_.stress_unit == StressUnit::vasp_kbar) {
    factor /= -10 * gpa_per_ev_per_cubic_angstrom;
  }
  for (double& component : *stress) {
    component *= factor;
  }
  return stress;
}

std::optional<std::array<bool, 3>> HeaderReader::pbc() const {
  std::optional<std::array<bool, 3>> found;
  for (const KeyValue& pair : pairs_) {
    if (!equal_ignoring_case(pair.key, "pbc")) {
      continue;
    }
    const std::vector<std::string_view> flags = value_items(pair.value);
    if (flags.size() != 3 && flags.size() != 1) {
      place_.fail("pbc has {} values; give 3", flags.size());
    }
    std::array<bool, 3> periodic{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      periodic[axis] = parse_logical(flags[axis % flags.size()], place_);
    }
    if (found && *found != periodic) {
      place_.fail("pbc is given twice, with different values");
    }
    found = periodic;
  }
  return found;
}

void HeaderReader::read_cell(FrameHeader& frame) const {
  const std::vector<double> lattice = numbers("Lattice", max_length);
  frame.periodic.fill(!lattice.empty());
  frame.periodic = pbc().value_or(frame.periodic);
  if (lattice.empty() && frame.periodic != std::array<bool, 3>{}) {
    place_.fail("pbc says that the frame is periodic, but it has no Lattice");
  }
  if (lattice.empty()) {
    return;
  }
  if (lattice.size() != 9) {
    place_.fail("Lattice has {} numbers; give all 9", lattice.size());
  }
  for (std::size_t i = 0; i < lattice.size(); ++i) {
    frame.cell[i / 3][i % 3] = lattice[i];
  }
  FrameHeader all_periodic = frame;
  all_periodic.periodic.fill(true);
  // A slab or a wire may leave its open edges at zero; then there is nothing to doubt.
  const bool has_volume = spans_its_dimensions(all_periodic);
  if (!has_volume && !spans_its_dimensions(frame)) {
    place_.fail("Lattice has zero volume");
  }
  if (has_volume && options_.periodicity == Periodicity::always) {
    frame.periodic.fill(true);
  }
  frame.periodicity_in_doubt = has_volume && options_.periodicity == Periodicity::unstated &&
                               frame.periodic != all_periodic.periodic;
}

void HeaderReader::read_energy(FrameHeader& frame) {
  const bool named = !options_.energy_key.empty();
  std::optional<double> energy = scalar(named ? options_.energy_key : "energy");
  if (const std::optional<double> mace = named ? std::nullopt : scalar("REF_energy")) {
    tally_.with_only_ref_keys += energy ? 0 : 1;
    tally_.with_other_ref_values += energy && *energy != *mace ? 1 : 0;
    energy = energy.value_or(*mace);
  }
  if (!energy && options_.labels_required) {
    place_.fail("the frame has no {}=; --energy-key names another key",
                named ? options_.energy_key : "energy");
  }
  frame.has_energy = energy.has_value();
  frame.energy = energy.value_or(0);
}

std::optional<HeaderReader::Tensor> HeaderReader::virial(std::string_view virial_key,
                                                         std::string_view stress_key, int atoms,
                                                         const FrameHeader& frame) {
  const std::optional<Tensor> given = tensor(virial_key, false);
  from_stress_ = !given;
  if (!given) {
    return virial_of_stress(stress_key, frame);
  }
  // The stress is only a check. It must hold for training, but not in GPUMD's MD dumps, whose
  // stress has the other sign and a kinetic part.
  try {
    const std::optional<Tensor> derived = virial_of_stress(stress_key, frame);
    if (derived && largest_difference(*given, *derived, 1) > virial_tolerance * atoms) {
      const bool flipped = largest_difference(*given, *derived, -1) <= virial_tolerance * atoms;
      place_.fail("{} and {} disagree{}; --virial-key says which to use", stress_key, virial_key,
                  flipped ? " (opposite sign: virial = -stress * volume)" : "");
    }
  } catch (const Error&) {
    if (options_.labels_required) {
      throw;
    }
    tally_.with_other_stress += 1;
  }
  return given;
}

void HeaderReader::read_virial(int atoms, FrameHeader& frame) {
  const std::string& key = options_.virial_key;
  std::optional<Tensor> found;
  if (key.empty()) {
    found = virial("virial", "stress", atoms, frame);
    if (!found) {
      found = virial(find("REF_virials") != nullptr ? "REF_virials" : "REF_virial", "REF_stress",
                     atoms, frame);
    }
  } else {
    from_stress_ = lower_case(key).find("stress") != std::string::npos;
    found = from_stress_ ? virial_of_stress(key, frame) : tensor(key, false);
  }
  frame.has_virial = found.has_value();
  frame.virial = found.value_or(Tensor{});
  tally_.with_virial += found ? 1 : 0;
}

void HeaderReader::read_weights(FrameHeader& frame) const {
  constexpr double max_weight = 1e6;
  const double weight = options_.labels_required ? scalar("weight").value_or(1) : 1;
  if (weight <= 0 || weight > max_weight) {
    place_.fail("weight must be positive and at most {:g}, not {}", max_weight, weight);
  }
  const double energy_weight = scalar("energy_weight").value_or(1);
  if (energy_weight < 0 || energy_weight > max_weight) {
    place_.fail("energy_weight must be from 0 to {:g}, not {}", max_weight, energy_weight);
  }
  frame.weight = float(weight);
  frame.energy_weight = float(energy_weight);
}

}  // namespace nep
