#include "src/data/targets.hpp"

namespace nep {
namespace {

using Values = Target::Values;

Values components_of(const std::vector<Vector>& vectors) {
  return {reinterpret_cast<const double*>(vectors.data()), 3 * vectors.size()};
}

double per_atom(const Frame& frame) { return frame.atoms(); }

Values predicted_virial(const Prediction& prediction) { return prediction.virial; }

}  // namespace

constinit const std::array<Target, target::count> targets{{
    {.name = "energy",
     .unit = "eV/atom",
     .error_unit = "meV/atom",
     .error_factor = 1000,
     .weight_keyword = "lambda_e",
     .labels = [](const Frame& f) { return Values(&f.energy, f.has_energy ? 1 : 0); },
     .predicted = [](const Prediction& p) { return Values(&p.energy, 1); },
     .divisor = per_atom,
     .is_ignored = [](const Frame& f) { return !f.counts_energy(); },
     .row_width = 1,
     .digits = Target::Digits::double_precision,
     .missing = NAN},
    {.name = "force",
     .unit = "eV/A",
     .error_unit = "meV/A",
     .error_factor = 1000,
     .weight_keyword = "lambda_f",
     .labels = [](const Frame& f) { return components_of(f.forces); },
     .predicted = [](const Prediction& p) { return components_of(p.forces); },
     .divisor = [](const Frame& /*f*/) { return 1.0; },
     .row_width = 3,
     .digits = Target::Digits::fixed,
     .missing = NAN},
    {.name = "virial",
     .unit = "eV/atom",
     .error_unit = "meV/atom",
     .error_factor = 1000,
     .weight_keyword = "lambda_v",
     .labels = [](const Frame& f) { return f.has_virial ? Values(f.virial) : Values(); },
     .predicted = predicted_virial,
     .divisor = per_atom,
     .row_width = virial_size,
     .digits = Target::Digits::single_precision,
     .missing = -1e6},
    {.name = "stress",
     .unit = "GPa",
     .error_unit = "GPa",
     .error_factor = 1,
     .weight_keyword = nullptr,
     .labels =
         [](const Frame& f) {
           return f.has_virial && f.volume() > 0 ? Values(f.virial) : Values();
         },
     .predicted = predicted_virial,
     .divisor = [](const Frame& f) { return 1 / f.stress_per_virial(); },
     .row_width = virial_size,
     .digits = Target::Digits::single_precision,
     .missing = -1e6},
}};

}  // namespace nep
