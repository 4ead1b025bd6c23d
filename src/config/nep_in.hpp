// The lines of nep.in, in the dialects of TorchNEP, neppo, and GPUMD's nep and gnep. Only this
// folder reads them; the rest of the program gets a Config.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "src/config/request.hpp"
#include "src/model/keyword_line.hpp"

namespace nep {

// The lines of the file, each checked on its own.
class NepIn {
 public:
  // No file: every setting takes its default.
  NepIn() = default;
  NepIn(const std::string& path, std::optional<Dialect> dialect);

  Dialect dialect() const { return dialect_; }
  // False if nothing in the file or on the command line tells the dialects apart.
  bool dialect_is_certain() const { return dialect_is_certain_; }
  Place place() const { return {path_}; }
  // Names in the file are relative to its folder.
  std::filesystem::path beside(const std::string& name) const {
    return std::filesystem::path(path_).parent_path() / name;
  }

  // The last line with this keyword, or null.
  const KeywordLine* find(const std::string& keyword) const;
  // These return the first value.
  std::optional<double> real(const std::string& keyword) const;
  std::optional<int> integer(const std::string& keyword) const;
  bool is_on(const std::string& keyword) const { return integer(keyword).value_or(0) != 0; }

  // Whether the file is meant for GPUMD's evolution strategy, whose `batch` is far too large here.
  bool is_for_evolution() const { return is_for_evolution_; }
  // The keywords in the file that have no effect on any run.
  std::vector<std::string> idle_keywords() const;

  static std::vector<std::string_view> known_keywords();

 private:
  void tell_dialect();

  std::string path_;
  std::map<std::string, KeywordLine> lines_;
  Dialect dialect_ = Dialect::torchnep;
  bool dialect_is_certain_ = true;
  bool is_for_evolution_ = false;
};

}  // namespace nep
