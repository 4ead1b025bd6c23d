#include "src/physics/dynamics.hpp"

#include <cmath>
#include <numeric>

#include "src/base/parallel.hpp"
#include "src/physics/masses.hpp"

namespace nep {
namespace {

constexpr double dalton = 103.642696;  // eV fs^2/angstrom^2

// Heavy atoms have stiff bonds too, so the step grows more slowly than the root of the mass.
double choose_time_step(const Frame& frame, double kelvin) {
  constexpr double hydrogen_step = 0.5;  // fs
  constexpr double longest_move = 0.05;  // angstrom, at the thermal speed
  const double mass = atomic_mass(std::ranges::min(frame.elements, {}, atomic_mass));
  const double speed = std::sqrt(3 * boltzmann * kelvin / (mass * dalton));
  return std::min(hydrogen_step * std::cbrt(mass), longest_move / speed);
}

double highest(const Ramp& ramp) { return std::max(ramp.first, ramp.last); }

}  // namespace

Trajectory::Trajectory(Frame start, const Conditions& conditions, Random random,
                       std::string_view file)
    : frame_(std::move(start)), conditions_(conditions), random_(random), file_(file) {
  // At 0.6 of their covalent radii's sum, atoms repel each other by several eV. Triple bonds and
  // compressed frames start closer than most, and get as much room.
  merged_below_ = 0.6 * closest_approach(frame_, 0.92, file) / 0.92;
  if (conditions_.time_step == 0) {
    conditions_.time_step = choose_time_step(frame_, highest(conditions.kelvin));
  }
  for (const int element : frame_.elements) {
    const double mass = masses_.emplace_back(atomic_mass(element) * dalton);
    for (double& component : velocities_.emplace_back(normal_vector(random_))) {
      component *= std::sqrt(boltzmann * conditions.kelvin.first / mass);
    }
  }
  set_volume(conditions.volume.first);
}

double Trajectory::ramp_at(int step) const {
  return std::min(1.0, step / std::max(1.0, conditions_.ramp_share * conditions_.steps));
}

void Trajectory::kick(const Prediction& prediction, double femtoseconds) {
  for (int i = 0; i < frame_.atoms(); ++i) {
    const double factor = femtoseconds / masses_[i];
    for (int axis = 0; axis < 3; ++axis) {
      velocities_[i][axis] += factor * prediction.forces[i][axis];
    }
  }
}

void Trajectory::set_volume(double share) {
  if (share != volume_share_ && !is_molecule(frame_)) {
    scale_lengths(frame_, std::cbrt(share / volume_share_));
    volume_share_ = share;
  }
}

// More heat than the bath, chance, stored energy or a rearrangement can give comes out of a hole.
double Trajectory::most_kinetic_energy() const {
  constexpr double rearrangement = 0.5;  // eV/atom
  const double thermal = boltzmann * highest(conditions_.kelvin);
  return (3 * 1.5 * thermal + rearrangement) * frame_.atoms() + 20 * thermal +
         std::max(0.0, stored_energy_) / 2;
}

bool Trajectory::arrive(const Prediction& prediction, bool will_be_kept) {
  constexpr int steps_between_searches = 10;
  NEP_ASSERT(fate_ == Fate::running);
  kick(prediction, step_ == 0 ? 0 : time_step() / 2);
  double kinetic = 0;
  for (int i = 0; i < frame_.atoms(); ++i) {
    const auto [x, y, z] = velocities_[i];
    kinetic += masses_[i] * (x * x + y * y + z * z) / 2;
  }
  const double virial = prediction.virial[0] + prediction.virial[1] + prediction.virial[2];
  if (step_ > 0) {
    stored_energy_ += virial / 3 * std::log(reading_.volume_share / volume_share_);
  } else {
    constexpr double way_to_rest = 0.5;  // angstrom, at most
    for (const auto& [x, y, z] : prediction.forces) {
      stored_energy_ += way_to_rest * std::hypot(x, y, z);
    }
  }
  reading_ = {.step = step_,
              .target_kelvin = conditions_.kelvin.at(ramp_at(step_)),
              .kelvin = kinetic / (1.5 * boltzmann * frame_.atoms()),
              .volume_share = volume_share_,
              .potential_energy = prediction.energy,
              .kinetic_energy = kinetic,
              .pressure = (2 * kinetic + virial) / 3 * frame_.stress_per_virial()};

  const bool is_last = step_ == conditions_.steps;
  if (!(kinetic < most_kinetic_energy())) {
    fate_ = Fate::overheated;
  } else if ((will_be_kept || is_last || step_ % steps_between_searches == 0) &&
             closest_approach(frame_, merged_below_, file_) < merged_below_) {
    fate_ = Fate::atoms_merged;
  } else if (is_last) {
    fate_ = Fate::finished;
  }
  return !has_collapsed();
}

void Trajectory::depart(const Prediction& prediction) {
  const double half_step = time_step() / 2;
  const double kept = std::exp(-conditions_.friction * time_step() / 1000);  // of a velocity
  const double heat = (1 - kept * kept) * boltzmann * reading_.target_kelvin;
  kick(prediction, half_step);
  for (int i = 0; i < frame_.atoms(); ++i) {
    const Vector noise = normal_vector(random_);
    const double spread = std::sqrt(heat / masses_[i]);
    for (int axis = 0; axis < 3; ++axis) {
      const double before = velocities_[i][axis];
      velocities_[i][axis] = kept * before + spread * noise[axis];
      frame_.positions[i][axis] += half_step * (before + velocities_[i][axis]);
    }
  }
  set_volume(conditions_.volume.at(ramp_at(++step_)));
  frame_.periodicity_in_doubt = false;  // the start has passed, so `pbc` is obeyed
}

const char* cause_of(Trajectory::Fate fate) {
  return fate == Trajectory::Fate::atoms_merged ? "two atoms merged" : "its heat ran away";
}

void advance(std::span<Trajectory> trajectories, Predictor& predictor, int last_step,
             const std::function<void(std::size_t)>& keep) {
  std::vector<std::size_t> moving(trajectories.size());
  std::iota(moving.begin(), moving.end(), 0);
  const auto has_stopped = [&](std::size_t i) {
    return trajectories[i].fate() != Trajectory::Fate::running ||
           trajectories[i].next_step() > last_step;
  };
  std::erase_if(moving, has_stopped);

  // A part takes all its steps before the next one starts, so that it stays in the cache.
  const auto atoms_of = [&](std::size_t i) { return trajectories[moving[i]].frame().atoms(); };
  for_each_part(moving.size(), predictor.part_atoms(), atoms_of, [&](auto first, auto count) {
    std::vector<std::size_t> part(&moving[first], &moving[first] + count);
    std::vector<Frame> frames;
    for (; !part.empty(); std::erase_if(part, has_stopped)) {
      frames.resize(part.size());
      std::ranges::transform(part, frames.begin(), [&](std::size_t i) -> const Frame& {
        return trajectories[i].frame();
      });
      const std::vector<Prediction> predictions = predictor.predict(frames, false);
      parallel_for(part.size(), [&](std::size_t i) {
        Trajectory& trajectory = trajectories[part[i]];
        const bool is_wanted = keep && trajectory.next_step() == last_step;
        if (trajectory.arrive(predictions[i], is_wanted) && is_wanted) {
          keep(part[i]);
        }
        if (trajectory.fate() == Trajectory::Fate::running) {
          trajectory.depart(predictions[i]);
        }
      });
    }
  });
}

}  // namespace nep
