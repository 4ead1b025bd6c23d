#pragma once

#include <functional>

#include "src/backend/predictor.hpp"
#include "src/data/xyz_reader.hpp"

namespace nep {

struct PredictedPart {
  std::vector<Frame> frames;
  std::vector<std::string> texts;  // each frame's lines, on request
  std::vector<Prediction> predictions;
};

struct StreamOptions {
  bool descriptors = false;
  bool texts = false;
};

// Passes the reader's frames through the model, and hands them to `consume` in order, a part at a
// time. Beside a GPU, the next part is parsed and the last is consumed while the kernels run; so
// `consume` may be called on another thread, though never twice at once.
void predict_stream(XyzReader& reader, Predictor& predictor, const StreamOptions& options,
                    const std::function<void(PredictedPart&)>& consume);

}  // namespace nep
