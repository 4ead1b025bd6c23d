#include "src/train/held_back.hpp"

#include "src/analysis/culprits.hpp"
#include "src/base/text.hpp"

namespace nep {

Findings find_held_back_frames(const World& world, Trainer& trainer, const FrameStore& store,
                               const Network& network, const std::vector<std::string>& files) {
  const LossSettings loss = trainer.loss_settings();
  const std::vector<LossSums> sums = trainer.training_errors(network);
  Findings findings;
  for (const Source source : {Source::training, Source::replay}) {
    for (int kind = 0; kind < target::count; ++kind) {
      const Target& target = targets[kind];
      Culprits frames;
      for (int i = 0; target.is_fitted() && i < std::ssize(sums); ++i) {
        const Frame& frame = store.frame(i);
        const LossTerm term = term_for(kind, frame.is_unusual, loss);
        if (const double rmse = frame_rmse(frame, sums[i], kind);
            frame.source == source && rmse > term.huber) {
          frames.add({{frame.number, frame.line}, rmse});
        }
      }
      frames.join(world);
      const auto shown = [&](double error) {
        return fmt::format("{} {}", three_digits(target.error_factor * error), target.error_unit);
      };
      frames.report(
          log::Level::info, files[int(source)],
          fmt::format("training held back {} errors above {}, far beyond the others,", target.name,
                      shown(loss.term[kind].huber)),
          [&](const Culprits::Culprit& frame) { return shown(frame.size); }, findings);
    }
  }
  return findings;
}

}  // namespace nep
