// One extended XYZ file, read by all ranks together. Each takes a contiguous range of frames.
#pragma once

#include <vector>

#include "src/data/xyz_reader.hpp"
#include "src/model/model.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// Every rank reads all of a model.
Model read_model(const World& world, const std::string& nep_txt);

FileRange own_range(const World& world, const std::string& path);

enum class Notes { log, quiet };

// The checks that need the whole file. Call it once every rank's reader has finished.
void judge_file(const World& world, const XyzReader& reader, Notes notes);

// Refuses, as early as it can tell, a shard that needs more than `memory` bytes.
std::vector<Frame> read_shard(const World& world, const std::string& path,
                              const XyzOptions& options, double memory);

// Sends frames[i] to rank owners[i], in rounds of bounded size. The result has no fixed order.
std::vector<Frame> send_to_owners(const World& world, std::vector<Frame> frames,
                                  const std::vector<int>& owners);

}  // namespace nep
