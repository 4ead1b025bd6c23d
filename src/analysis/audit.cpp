#include "src/analysis/audit.hpp"

#include <bit>

#include "src/analysis/duplicates.hpp"
#include "src/analysis/label_checks.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

Composition composition_of(const World& world, std::span<const Frame> frames) {
  Composition sum;
  for (const Frame& frame : frames) {
    sum.frames += 1;
    sum.atoms += frame.atoms();
    sum.energies += frame.counts_energy() ? 1 : 0;
    sum.virials += frame.has_virial ? 1 : 0;
    sum.frames_by_size.at(std::bit_width(unsigned(frame.atoms() - 1))) += 1;
    ElementSet seen;
    for (const int element : frame.elements) {
      sum.element_atoms[element] += 1;
      sum.element_frames[element] += seen[element] ? 0 : 1;
      seen[element] = true;
    }
  }
  return world.sum_of(sum);
}

void find_rare_elements(const Composition& training, Findings& findings) {
  constexpr double fewest_frames = 5;
  std::string names;
  for (int element = 1; element <= element_count; ++element) {
    const double frames = training.element_frames[element];
    if (frames > 0 && frames < fewest_frames && frames < training.frames / 2) {
      names += fmt::format("{}{} in {}", names.empty() ? "" : ", ", element_symbol(element),
                           counted(std::int64_t(frames), "frame"));
    }
  }
  if (!names.empty()) {
    findings.push_back(
        {log::Level::info, "Rare elements, which the model will hardly know: " + names});
  }
}

std::string describe_composition(const Composition& set) {
  constexpr int most_listed = 8;
  std::string elements;
  int count = 0;
  for (int element = 1; element <= element_count; ++element) {
    if (set.element_atoms[element] > 0) {
      elements += fmt::format(", {:.0f} {}", set.element_atoms[element], element_symbol(element));
      ++count;
    }
  }
  std::string sizes;
  for (int size = 0; size < Composition::size_classes; ++size) {
    if (set.frames_by_size[size] > 0) {
      sizes +=
          fmt::format(", {:.0f} of {}", set.frames_by_size[size], Composition::name_of_size(size));
    }
  }
  return fmt::format("{}, {:.0f} with energy and {:.0f} with virial; {}\n    frames by atoms: {}",
                     counted(std::int64_t(set.frames), "frame"), set.energies, set.virials,
                     count > most_listed
                         ? fmt::format("{:.0f} atoms of {} elements", set.atoms, count)
                         : elements.substr(2),
                     sizes.substr(2));
}

}  // namespace

std::string Composition::name_of_size(int size_class) {
  const std::int64_t largest = std::int64_t(1) << unsigned(size_class);
  return size_class < 2 ? std::to_string(largest) : fmt::format("{}-{}", largest / 2 + 1, largest);
}

Audit audit_frames(const World& world, std::span<const Frame> frames, std::size_t training,
                   std::span<const FrameClues> clues, const std::vector<std::string>& files) {
  NEP_ASSERT(clues.size() == frames.size() && training <= frames.size());
  Audit audit;
  audit.sets.emplace_back("Training set", composition_of(world, frames.first(training)));
  if (const Composition test = composition_of(world, frames.subspan(training)); test.frames > 0) {
    audit.sets.emplace_back("Test set", test);
  }
  find_rare_elements(audit.sets[0].second, audit.findings);
  for (const Source source : {Source::training, Source::test, Source::replay}) {
    if (!files[int(source)].empty()) {
      check_labels(world, frames, clues, source, files[int(source)], audit.findings);
    }
  }
  find_duplicates(world, frames, files, audit.findings);
  return audit;
}

void log_audit(const Audit& audit) {
  log::info("Audit:");
  for (const auto& [name, composition] : audit.sets) {
    log::info("  {}: {}", name, describe_composition(composition));
  }
  constexpr std::size_t most_listed = 10;
  std::vector pairs = audit.shortest_distances;
  std::ranges::stable_sort(pairs, {}, [](const auto& pair) { return pair.second; });
  std::string list;
  for (const auto& [name, distance] : std::span(pairs).first(std::min(pairs.size(), most_listed))) {
    list += fmt::format("{} {} {:.2f}", list.empty() ? "" : ",", name, distance);
  }
  if (!list.empty()) {
    log::info("  Shortest training distances, in A:{}{}", list,
              pairs.size() > most_listed ? ", and longer ones" : "");
  }
  log_findings(audit.findings);
}

}  // namespace nep
