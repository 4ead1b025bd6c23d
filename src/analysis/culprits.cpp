#include "src/analysis/culprits.hpp"

#include "src/base/text.hpp"

namespace nep {

void Culprits::join(const World& world) {
  count_ = world.reduced(World::Reduce::sum, count_);
  worst_.join(world);
}

void Culprits::report(log::Level level, const std::string& file, const std::string& fault,
                      const Detail& detail, Findings& findings) const {
  if (count_ == 0) {
    return;
  }
  std::string text = fmt::format("{}: {} in {}", file, fault, counted(count_, "frame"));
  const std::vector<Culprit> named = worst_.sorted();
  for (const Culprit& culprit : named) {
    text += (&culprit == named.data() ? ": " : "; ") + culprit.frame.text();
    text += detail ? ", " + detail(culprit) : "";
  }
  findings.push_back({level, text + (count_ > std::ssize(named) ? "; and others" : "")});
}

}  // namespace nep
