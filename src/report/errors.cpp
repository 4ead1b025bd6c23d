#include "src/report/errors.hpp"

#include "src/base/log.hpp"

namespace nep {

void Errors::add(const Frame& frame, const Prediction& prediction) {
  frames += 1;
  atoms += frame.atoms();
  if (frame.has_energy && frame.energy_weight > 0) {
    energy.add((prediction.energy - frame.energy) / frame.atoms());
  }
  for (std::size_t i = 0; i < frame.forces.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      force.add(prediction.forces[i][axis] - frame.forces[i][axis]);
    }
  }
  const double volume = frame.volume();
  for (int i = 0; frame.has_virial && i < virial_size; ++i) {
    const double error = prediction.virial[i] - frame.virial[i];
    virial.add(error / frame.atoms());
    if (volume > 0) {
      stress.add(error / volume * gpa_per_ev_per_cubic_angstrom);
    }
  }
}

void log_errors(const std::string& title, const Errors& errors) {
  log::info("{}: {:.0f} frames, {:.0f} atoms", title, errors.frames, errors.atoms);
  const auto line = [](const char* name, const ErrorSum& sum, double factor, const char* unit) {
    if (sum.count > 0) {
      log::info("  {:<7} RMSE {:9.3f}   MAE {:9.3f}  {}", name, factor * sum.rmse(),
                factor * sum.mae(), unit);
    }
  };
  line("energy", errors.energy, 1000, "meV/atom");
  line("force", errors.force, 1000, "meV/A");
  line("virial", errors.virial, 1000, "meV/atom");
  line("stress", errors.stress, 1, "GPa");
}

}  // namespace nep
