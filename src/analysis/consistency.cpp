// A pair potential that is fitted to the forces says how energy and virial should vary from frame
// to frame. It does not know the pressure, nor any constant stress. So each frame is compared with
// the straight line, over the volume, between its two neighbours in the series.
#include "src/analysis/consistency.hpp"

#include <optional>

#include "src/analysis/culprits.hpp"
#include "src/analysis/errors.hpp"
#include "src/analysis/pair_fit.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr std::size_t fewest_votes = 12;

// The median, if most of the factors are within 2 times of it. NaN is a vote against any.
std::optional<double> agreed_factor(std::vector<double> factors) {
  const std::size_t votes = factors.size();
  std::erase_if(factors, [](double factor) { return !std::isfinite(factor); });
  if (factors.size() < fewest_votes) {
    return std::nullopt;
  }
  std::ranges::sort(factors);
  const double median = factors[factors.size() / 2];
  const auto agreeing = std::ranges::count_if(
      factors, [&](double factor) { return factor / median > 0.5 && factor / median < 2; });
  return double(agreeing) >= 0.7 * double(votes) ? std::optional(median) : std::nullopt;
}

class Comparison {
 public:
  Comparison(const std::vector<Frame>& series, std::vector<Prediction> expected)
      : series_(series), expected_(std::move(expected)) {}

  // How many times the expected variation the labels' is.
  std::optional<double> energy_factor() const {
    std::vector<double> factors;
    std::size_t sign_changes = 0;
    double last = 0;
    for (std::size_t i = 1; i + 1 < series_.size(); ++i) {
      if (all_three(i, &Frame::counts_energy)) {
        const double label = bump(i, [&](std::size_t f) { return series_[f].energy; });
        factors.push_back(label / bump(i, [&](std::size_t f) { return expected_[f].energy; }));
        sign_changes += label * std::exchange(last, label) < 0 ? 1 : 0;
      }
    }
    // A smooth curve, such as an equation of state, shows what the forces do not.
    return 3 * sign_changes > factors.size() ? agreed_factor(factors) : std::nullopt;
  }

  std::optional<double> shear_factor() const {
    std::vector<double> factors;
    for (std::size_t i = 1; i + 1 < series_.size(); ++i) {
      if (all_three(i, &Frame::has_virial)) {
        ErrorSum sum;
        for (int c = 3; c < virial_size; ++c) {
          sum.add(bump(i, [&](std::size_t f) { return series_[f].virial[c]; }),
                  bump(i, [&](std::size_t f) { return expected_[f].virial[c]; }));
        }
        factors.push_back(std::abs(sum.cosine()) > 0.7 ? sum.label_factor() : NAN);
      }
    }
    return agreed_factor(factors);
  }

 private:
  template <class Test>
  bool all_three(std::size_t i, Test test) const {
    return std::ranges::all_of(std::span(series_).subspan(i - 1, 3), test);
  }

  // How far frame i's value for an atom lies above that line.
  template <class ValueOf>
  double bump(std::size_t i, ValueOf value_of) const {
    const auto value = [&](std::size_t f) { return value_of(f) / series_[f].atoms(); };
    const auto volume = [&](std::size_t f) { return series_[f].volume() / series_[f].atoms(); };
    const double span = volume(i + 1) - volume(i - 1);
    const double share = span > 0 ? (volume(i) - volume(i - 1)) / span : 0.5;
    return value(i) - (1 - share) * value(i - 1) - share * value(i + 1);
  }

  const std::vector<Frame>& series_;
  std::vector<Prediction> expected_;
};

}  // namespace

Findings check_consistency(const std::vector<std::vector<Frame>>& all_series, bool forces_pull,
                           const std::string& file) {
  std::optional<double> by_energies;
  std::optional<double> by_shear;
  for (const std::vector<Frame>& series : all_series) {  // the first that can tell decides
    const bool has_news =
        !by_energies || (!by_shear && std::ranges::any_of(series, &Frame::has_virial));
    if (!has_news || series.size() < fewest_votes + 2) {
      continue;
    }
    if (std::vector<Prediction> expected = predict_from_forces(series, file); !expected.empty()) {
      const Comparison comparison(series, std::move(expected));
      by_energies = by_energies ? by_energies : comparison.energy_factor();
      by_shear = by_shear ? by_shear : comparison.shear_factor();
    }
  }
  const double energy = by_energies.value_or(forces_pull ? -1 : 1);
  const double shear = by_shear.value_or(energy);

  Findings findings;
  const auto warn = [&](const std::string& fault, std::string_view convention) {
    findings.push_back({log::Level::warning, fmt::format("{}: {}. {}", file, fault, convention)});
  };
  if (is_another_unit(energy)) {
    warn(fmt::format("the forces and the energies do not fit together: the energies vary about {} "
                     "times as much as the forces say, which looks like a wrong unit",
                     two_digits(std::abs(energy))),
         force_convention);
  }
  if (energy < 0) {
    warn(
        fmt::format("the forces look negated throughout: {}",
                    by_energies ? "the energy rises along them" : "they pull close atoms together"),
        force_convention);
  }
  // If the energies differ from the forces by as much, the forces are at fault.
  if (shear < 0 && energy > 0) {
    warn("the virial or stress labels have a flipped sign, judging by the forces",
         virial_convention);
  }
  if (is_another_unit(shear) && is_another_unit(shear / energy)) {
    warn(fmt::format("the virial or stress labels are about {} times what the forces say, which "
                     "looks like a wrong unit",
                     two_digits(std::abs(shear))),
         virial_convention);
  }
  return findings;
}

}  // namespace nep
