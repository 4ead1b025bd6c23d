// The atom lines of extended XYZ, as `Properties` lays them out.
#pragma once

#include "src/data/frame.hpp"
#include "src/data/xyz_options.hpp"

namespace nep {

class ColumnReader {
 public:
  explicit ColumnReader(const XyzOptions& options) : options_(options) {}

  // Call this for each frame, with its `Properties` and the place of its comment line.
  void lay_out(std::string_view text, const Place& place);
  bool has_forces() const { return has_forces_; }

  // Appends one atom to the frame.
  void read(std::string_view line, const Place& place, Frame& frame);

 private:
  enum class Role : std::uint8_t { unused, species, number, position, force, second_force };
  struct Column {
    Role role = Role::unused;
    int component = 0;
  };

  void check_column_count(std::string_view line, const Place& place, const Frame& frame) const;
  int element_of(std::string_view species, std::string_view number, const Place& place) const;

  const XyzOptions& options_;
  std::string properties_;
  std::vector<Column> columns_;
  bool has_forces_ = false;
  bool has_second_forces_ = false;
};

}  // namespace nep
