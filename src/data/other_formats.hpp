#pragma once

#include <string>

namespace nep {

// If the file is in a format that users mistake for extended XYZ, throws an error that names the
// format and the command that converts it.
void refuse_other_formats(const std::string& path);

}  // namespace nep
