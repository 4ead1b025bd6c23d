#include "src/analysis/assessment.hpp"

#include <set>

namespace nep {
namespace {

GroupName group_name(std::string_view text) {
  GroupName name{};
  std::size_t length = std::min(text.size(), name.size() - 1);
  while (length > 0 && length < text.size() && (std::uint8_t(text[length]) & 0xC0U) == 0x80U) {
    --length;  // not inside a UTF-8 character
  }
  text.copy(name.data(), length);
  return name;
}

double finite_or_worst(double error) { return std::isnan(error) ? INFINITY : error; }

ErrorSum shear_errors(const Frame& frame, const Prediction& prediction) {
  ErrorSum sum;
  for (int c = 3; c < virial_size && frame.has_virial; ++c) {
    sum.add(frame.virial[c] / frame.atoms(), prediction.virial[c] / frame.atoms());
  }
  return sum;
}

double factor_if_parallel(const ErrorSum& sum) {
  return std::abs(sum.cosine()) > 0.8 ? sum.label_factor() : NAN;
}

}  // namespace

void FactorVotes::add(double factor) {
  frames += 1;
  if (std::isfinite(factor)) {
    (factor > 0 ? same_sign : opposite_sign).add(factor);
  }
}

std::optional<double> FactorVotes::winner() const {
  constexpr int reach = 3;  // bins, or a factor of 1.8 either way
  for (const LogHistogram* side : {&same_sign, &opposite_sign}) {
    const double median = side->quantile(0.5) / std::exp2(0.125);  // the middle of its bin
    double agreeing = 0;
    for (int bin = 0; bin < LogHistogram::bins; ++bin) {
      const double distance = 4 * std::log2(LogHistogram::lower_edge(bin) / median) + 0.5;
      agreeing += std::abs(distance) < reach + 0.5 ? side->counts[bin] : 0;
    }
    if (agreeing >= 3 && agreeing >= 0.6 * frames) {
      return side == &same_sign ? median : -median;
    }
  }
  return std::nullopt;
}

Assessment::Assessment(const Model& model)
    : offsets_(model.architecture.by_element(model.offsets)) {}

void Assessment::add(const Frame& frame, const Prediction& prediction) {
  const double offset = frame.mean_of(offsets_);
  Errors own{1, double(frame.atoms())};
  std::size_t component = 0;
  std::array<Outlier, target::count> farthest{};
  for_each_label(frame, prediction, [&](int kind, double label, double predicted) {
    if (kind == target::energy) {
      label -= offset;
      predicted -= offset;
    } else if (kind == target::force) {
      sums_.forces_by_element[frame.elements[component++ / 3]].add(label, predicted);
    }
    own.of[kind].add(label, predicted);
    parity_[kind].add(label, predicted);
    sums_.error_sizes[kind].add(predicted - label);
    if (const Outlier point{label, predicted, frame.number};
        point.error() > farthest[kind].error()) {
      farthest[kind] = point;
    }
  });
  for (int kind = 0; kind < target::count; ++kind) {
    outliers_[kind].add(farthest[kind]);
  }
  errors_ += own;

  FrameErrors record{{frame.number, frame.line},        frame.atoms(),
                     {own.of[0], own.of[1], own.of[2]}, shear_errors(frame, prediction),
                     group_name(frame.config_type),     0};
  vote(record);
  add_to_group(record.config_type.data(), own);
  for (int kind = 0; kind < FrameErrors::kinds; ++kind) {
    if (own.of[kind].count > 0) {
      record.score = finite_or_worst(own.of[kind].rmse());
      sums_.frame_rmses[kind].add(record.score);
      worst_[kind].add(record);
    }
  }
}

// Values that vanish by symmetry say nothing, and those of a cluster are parallel by symmetry.
void Assessment::vote(const FrameErrors& frame) {
  if (frame.atoms <= largest_cluster) {
    return;
  }
  const ErrorSum& forces = frame.of[target::force];
  if (forces.prediction_squares > 1e-4 * forces.count) {
    sums_.votes[target::force].add(factor_if_parallel(forces));
  }
  if (frame.shear.prediction_squares > 1e-6 * frame.shear.count) {
    // A wrong sign or unit changes the shear and the pressure alike.
    const double factor = factor_if_parallel(frame.of[target::virial]);
    const double ratio = factor / factor_if_parallel(frame.shear);
    sums_.votes[target::virial].add(ratio > 1.0 / 3 && ratio < 3 ? factor : NAN);
  }
}

void Assessment::add_to_group(const std::string& name, const Errors& errors) {
  groups_[name] += errors;
  if (groups_.size() > most_groups) {
    sums_.other_groups += groups_.extract(std::prev(groups_.end())).mapped();
  }
}

void Assessment::join(const World& world) {
  if (world.size() == 1) {
    return;
  }
  errors_ = world.sum_of(errors_);
  sums_ = world.sum_of(sums_);
  for (DensityGrid& grid : parity_) {
    grid.join(world);
  }
  for (BestFew<Outlier>& outliers : outliers_) {
    outliers.join(world);
  }
  for (BestFew<FrameErrors>& worst : worst_) {
    worst.join(world);
  }

  struct Group {
    GroupName name;
    Errors errors;
  };
  std::vector<Group> own;
  for (const auto& [name, errors] : std::exchange(groups_, {})) {
    own.push_back({group_name(name), errors});
  }
  for (const Group& group : world.gather_items(own)) {
    add_to_group(group.name.data(), group.errors);
  }
}

std::vector<FrameErrors> Assessment::worst_frames() const {
  BestFew<FrameErrors> worst(most_worst_frames);
  std::set<std::int64_t> seen;
  for (int listed_for = 0; listed_for < FrameErrors::kinds; ++listed_for) {
    for (FrameErrors frame : worst_frames(listed_for)) {
      frame.score = 0;
      for (int kind = 0; kind < FrameErrors::kinds; ++kind) {
        if (frame.of[kind].squares != 0) {
          const double ratio = frame.of[kind].rmse() / errors_.of[kind].rmse();
          frame.score = std::max(
              frame.score, std::isnan(ratio) ? finite_or_worst(frame.of[kind].rmse()) : ratio);
        }
      }
      if (seen.insert(frame.id.number).second) {
        worst.add(frame);
      }
    }
  }
  return worst.sorted();
}

}  // namespace nep
