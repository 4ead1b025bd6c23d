#include "src/select/atom_batches.hpp"

#include <utility>

#include "src/backend/predict_stream.hpp"

namespace nep {

void sort_by_type(const Architecture& architecture, std::span<const Frame> frames,
                  std::span<const Prediction> predictions, int first_frame,
                  std::vector<AtomsOfType>& by_type) {
  const std::ptrdiff_t width = architecture.shape().descriptors;
  by_type.resize(architecture.types());
  for (int i = 0; i < std::ssize(frames); ++i) {
    for (int atom = 0; atom < frames[i].atoms(); ++atom) {
      AtomsOfType& atoms = by_type[architecture.type_of(frames[i].elements[atom])];
      const auto row = predictions[i].descriptors.begin() + atom * width;
      atoms.origins.push_back({first_frame + i, atom});
      atoms.descriptors.insert(atoms.descriptors.end(), row, row + width);
    }
  }
}

void for_each_batch(const World& world, const Device& device, const Model& model,
                    const FrameFile& file, bool texts, Notes notes,
                    const std::function<void(AtomBatch&)>& visit) {
  const std::int64_t batch_atoms = std::min(2048 * model.architecture.types(), 65536);
  XyzReader reader(own_range(world, file.path), file.options);
  Predictor predictor(device.processor(), model, {file.path}, device.gpu_memory());
  world.agree([&] {
    AtomBatch batch;
    std::int64_t atoms = 0;
    predict_stream(reader, predictor, {true, texts}, [&](PredictedPart& part) {
      sort_by_type(model.architecture, part.frames, part.predictions, int(batch.frames.size()),
                   batch.by_type);
      for (Frame& frame : part.frames) {
        atoms += frame.atoms();
        batch.frames.push_back(std::move(frame));
      }
      std::ranges::move(part.texts, std::back_inserter(batch.texts));
      if (atoms >= batch_atoms) {
        visit(batch);
        batch = {};
        atoms = 0;
      }
    });
    if (atoms > 0) {
      visit(batch);
    }
  });
  judge_file(world, reader, notes);
}

}  // namespace nep
