// Scans of a model where MD goes and the data do not: atoms that are pushed together.
#pragma once

#include <optional>

#include "src/backend/shortest_distances.hpp"
#include "src/base/findings.hpp"

namespace nep {

struct ScanPoint {
  double x, energy;
};

struct Scan {
  std::string name;
  std::vector<ScanPoint> points;  // inwards
  double data_x;                  // the shortest distance in the data, or the frame's own volume
  struct Hole {
    double x;        // where the energy starts to fall
    double barrier;  // the rise until there
  };
  std::optional<Hole> hole;
};

struct Stability {
  std::vector<Scan> dimers;       // eV against angstrom; of many pairs, those with the worst holes
  std::vector<Scan> volumes;      // eV/atom against cubic angstroms an atom; the worst first
  std::vector<Scan> dimer_holes;  // the worst first, without their points
  Findings findings;
};

// The frames are tiny, so it uses the CPU.
Stability scan_stability(const Model& model, const ShortestDistances& shortest,
                         const std::vector<Frame>& to_compress);
void log_stability(const Stability& stability);

}  // namespace nep
