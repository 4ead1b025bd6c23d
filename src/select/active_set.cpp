#include "src/select/active_set.hpp"

#include "src/base/log.hpp"
#include "src/base/random.hpp"
#include "src/select/active_set_file.hpp"
#include "src/select/atom_shortlist.hpp"
#include "src/select/maxvol.hpp"

namespace nep {
namespace {

class SetBuilder {
 public:
  SetBuilder(const World& world, const Device& device, const Model& model,
             const std::vector<Grader>& graders, const FrameFile& file, std::size_t sample_atoms)
      : world_(world),
        device_(device),
        model_(model),
        graders_(graders),
        file_(file),
        width_(model.network.shape.descriptors),
        types_(model.architecture.types()),
        empty_lists_(types_, AtomShortlist(width_, sample_atoms)),
        set_{.model_hash = hash_of(model),
             .sample_atoms = sample_atoms,
             .by_type = std::vector<ActiveAtoms>(types_)} {}

  // Returns the most atoms that an element has.
  std::int64_t fit_to_samples() {
    std::vector<AtomShortlist> samples = empty_lists_;
    std::vector<std::int64_t> counts(types_);
    for_each_batch(
        world_, device_, model_, file_, false, Notes::quiet, [&](const AtomBatch& batch) {
          for (int t = 0; t < types_; ++t) {
            counts[t] += std::ssize(batch.by_type[t].origins);
            shortlist(
                batch, t, samples[t], [](const AtomShortlist::Key& key, std::size_t /*column*/) {
                  return float(
                      Random{std::uint64_t(key.frame), std::uint64_t(key.atom)}.uniform(1, 2));
                });
          }
        });
    world_.reduce(World::Reduce::sum, counts);
    on_owners(samples,
              [&](int t, const FloatsRef& atoms) { set_.by_type[t] = graders_[t].fit(atoms); });
    return std::ranges::max(counts);
  }

  // Grades every atom, and takes in those that lie outside. Returns the largest grade before that.
  double take_in_the_rest() {
    constexpr float near = 0.65F;  // such atoms take part too, since swaps may push them outside
    std::vector<AtomShortlist> outside = empty_lists_;
    std::vector<double> residuals(types_, 1);
    double worst = 0;
    for_each_batch(world_, device_, model_, file_, false, Notes::quiet,
                   [&](const AtomBatch& batch) {
                     for (int t = 0; t < types_; ++t) {
                       if (batch.by_type[t].origins.empty() || set_.by_type[t].rank() == 0) {
                         continue;
                       }
                       const AtomGrades grades =
                           graders_[t].grade(set_.by_type[t], batch.by_type[t].matrix(width_));
                       worst = std::max<double>(worst, grades.gamma.maxCoeff());
                       residuals[t] = std::max<double>(residuals[t], grades.residual.maxCoeff());
                       shortlist(batch, t, outside[t],
                                 [&](const AtomShortlist::Key& /*key*/, std::size_t column) {
                                   const float gamma = grades.gamma[Eigen::Index(column)];
                                   return gamma > near ? gamma : 0;
                                 });
                     }
                   });
    world_.reduce(World::Reduce::max, residuals);
    for (int t = 0; t < types_; ++t) {
      set_.by_type[t].largest_residual *= float(residuals[t]);
    }
    worst = world_.reduced(World::Reduce::max, worst);
    if (worst > usual_grade_limit) {
      on_owners(outside, [&](int t, const FloatsRef& atoms) {
        if (atoms.cols() > 0) {
          graders_[t].extend(set_.by_type[t], atoms);
        }
      });
    }
    return worst;
  }

  ActiveSet result() && { return std::move(set_); }

 private:
  // Adds the atoms of one type whose priority_of(key, column) is positive.
  template <class PriorityOf>
  void shortlist(const AtomBatch& batch, int type, AtomShortlist& list,
                 PriorityOf priority_of) const {
    const AtomsOfType& atoms = batch.by_type[type];
    for (std::size_t i = 0; i < atoms.origins.size(); ++i) {
      AtomShortlist::Key key{0, atoms.origins[i].atom, batch.frames[atoms.origins[i].frame].number};
      if (key.priority = priority_of(key, i); key.priority > 0) {
        list.add(key, &atoms.descriptors[i * width_]);
      }
    }
  }

  // One rank works on each type, with the atoms of all ranks, and then tells the others.
  template <class Work>
  void on_owners(std::vector<AtomShortlist>& lists, Work work) {
    const int ranks = world_.size();
    for (int first = 0; first < types_; first += ranks) {
      const int end = std::min(types_, first + ranks);
      const int own = first + world_.rank();
      std::vector<std::string> parcels(ranks);
      for (int t = first; t < end; ++t) {
        if (t != own) {
          lists[t].pack(parcels[t - first]);
        }
      }
      const std::string received = world_.exchange(parcels);
      world_.agree([&] {
        for (std::string_view rest = received; !rest.empty();) {
          lists[own].unpack(rest);
        }
        if (own < end) {
          work(own, lists[own].sorted());
        }
      });
      for (int t = first; t < end && ranks > 1; ++t) {
        std::string bytes = t == own ? encode_active_set({.by_type = {set_.by_type[t]}}) : "";
        world_.broadcast(bytes, t - first);
        set_.by_type[t] = decode_active_set(bytes, "a message").by_type[0];
      }
    }
  }

  const World& world_;
  const Device& device_;
  const Model& model_;
  const std::vector<Grader>& graders_;
  const FrameFile& file_;
  int width_, types_;
  std::vector<AtomShortlist> empty_lists_;
  ActiveSet set_;
};

}  // namespace

std::uint64_t hash_of(const Model& model) {
  const Architecture& a = model.architecture;
  Random hash{checksum(model), std::uint64_t(model.neurons_in_file)};
  for (const char c : element_list(a.elements) + a.cutoff_values() + a.l_max_values()) {
    hash.absorb(c);
  }
  return hash.next();
}

ActiveSet build_active_set(const World& world, const Device& device, const Model& model,
                           const std::vector<Grader>& graders, const FrameFile& file,
                           std::size_t sample_atoms) {
  constexpr int most_passes = 12;
  SetBuilder builder(world, device, model, graders, file, sample_atoms);
  if (builder.fit_to_samples() > std::int64_t(sample_atoms)) {
    double worst = INFINITY;
    for (int pass = 1; pass <= most_passes && worst > usual_grade_limit; ++pass) {
      worst = builder.take_in_the_rest();
      log::info("Pass {} over {}: the largest grade is {:.4g}", pass, file.path, worst);
    }
    if (worst > usual_grade_limit) {
      log::warn("after {} passes, training atoms may still have grades of about {:.3g}",
                most_passes, worst);
    }
  }
  return std::move(builder).result();
}

}  // namespace nep
