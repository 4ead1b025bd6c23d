// The training that nep.in asks for.
#pragma once

#include "src/config/nep_in.hpp"

namespace nep {

// But for what the command line adds.
Request requested_training(const NepIn& nep_in);

// The keywords in the file that change nothing, some with the reason.
std::vector<std::string> unused_keywords(const NepIn& nep_in, const Request& request);

}  // namespace nep
