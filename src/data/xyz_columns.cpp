#include "src/data/xyz_columns.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/text.hpp"
#include "src/data/xyz_header.hpp"

namespace nep {
namespace {

constexpr int max_columns = 10000;

struct Property {
  std::string name;  // in lower case
  char kind;
  int first, count;
};

std::vector<Property> parse_properties(std::string_view text, const Place& place) {
  std::string spaced = lower_case(text);
  std::ranges::replace(spaced, ' ', '_');  // OVITO's names hold blanks
  std::ranges::replace(spaced, ':', ' ');
  const std::vector<std::string_view> fields = split_words(spaced);
  std::vector<Property> properties;
  int first = 0;
  for (std::size_t i = 0; i < fields.size() || i == 0; i += 3) {
    const std::int64_t count = i + 2 < fields.size() ? parse_integer(fields[i + 2]).value_or(0) : 0;
    if (count < 1 || fields[i + 1].size() != 1) {
      place.fail("Properties is not a list of name:type:count: {}", quote(text));
    }
    if (count > max_columns - first) {
      place.fail("Properties has more than the limit of {} columns", max_columns);
    }
    properties.push_back({std::string(fields[i]), fields[i + 1][0], first, int(count)});
    first += int(count);
  }
  return properties;
}

const char* skip_blanks(const char* next, const char* end) {
  while (next != end && is_blank(*next)) {
    ++next;
  }
  return next;
}

// A word, or a string in double quotes.
const char* end_of_word(const char* next, const char* end) {
  if (next != end && *next == '"') {
    next = std::find(next + 1, end, '"');
  }
  while (next != end && !is_blank(*next)) {
    ++next;
  }
  return next;
}

}  // namespace

void ColumnReader::lay_out(std::string_view text, const Place& place) {
  if (text == properties_ && !columns_.empty()) {
    return;
  }
  const std::vector<Property> properties = parse_properties(text, place);
  columns_.assign(properties.back().first + properties.back().count, {});
  // Gives the role to the first unused property with one of these names.
  const auto assign = [&](Role role, int count, const std::vector<std::string>& names) {
    for (const Property& property : properties) {
      if (std::ranges::count(names, property.name) > 0 &&
          columns_[property.first].role == Role::unused) {
        if (property.count != count) {
          place.fail("{} has {} columns in Properties; it needs {}", property.name, property.count,
                     count);
        }
        for (int i = 0; i < count; ++i) {
          columns_[property.first + i] = {role, i};
        }
        return true;
      }
    }
    return false;
  };

  const bool has_species = assign(Role::species, 1, {"species"}) ||
                           assign(Role::species, 1, {"element", "symbol", "symbols"});
  if (!assign(Role::number, 1, {"z", "numbers"}) && !has_species) {
    place.fail("Properties has neither species nor Z");
  }
  if (!assign(Role::position, 3, {"pos"}) && !assign(Role::position, 3, {"positions"})) {
    place.fail("Properties has no pos");
  }
  const bool named = !options_.force_key.empty();
  const std::vector<std::string> names = named ? std::vector{lower_case(options_.force_key)}
                                               : std::vector<std::string>{"force", "forces"};
  has_forces_ =
      !options_.geometry_only && (assign(Role::force, 3, names) ||
                                  (!named && assign(Role::force, 3, {"ref_force", "ref_forces"})));
  has_second_forces_ = has_forces_ && assign(Role::second_force, 3, names);
  if (!has_forces_ && options_.labels_required) {
    place.fail("Properties has no {} column; --force-key names another",
               named ? options_.force_key : "force or forces");
  }
  properties_ = text;
}

void ColumnReader::check_column_count(std::string_view line, const Place& place,
                                      const Frame& frame) const {
  const char* const end = line.data() + line.size();
  std::size_t count = 0;
  for (const char* next = skip_blanks(line.data(), end);
       next != end && (count < columns_.size() || *next != '#'); ++count) {
    next = skip_blanks(end_of_word(next, end), end);
  }
  if (count != columns_.size()) {
    place.fail("{} column{}, but Properties has {} (the atom count is on line {})", count,
               count == 1 ? "" : "s", columns_.size(), frame.line);
  }
}

int ColumnReader::element_of(std::string_view species, std::string_view number,
                             const Place& place) const {
  if (species.size() > 2 && species.front() == '"' && species.back() == '"') {
    species = species.substr(1, species.size() - 2);
  }
  int element = atomic_number(species);
  if (!species.empty() && element == 0) {
    place.fail("{} is not an element from H to Pu", quote(species));
  }
  if (!number.empty()) {
    const std::int64_t z = parse_integer(number).value_or(0);
    if (!species.empty() && z != element) {
      place.fail("Z {} contradicts species {}", quote(number), species);
    }
    if (z < 1 || z > element_count) {
      place.fail("Z {} is not an atomic number from 1 to {}", quote(number), element_count);
    }
    element = int(z);
  }
  if (!options_.elements[element]) {
    place.fail("{} is not in {}", element_symbol(element), options_.elements_origin);
  }
  return element;
}

void ColumnReader::read(std::string_view line, const Place& place, Frame& frame) {
  std::array<std::string_view, 3> words;  // by Role, up to `number`
  std::array<Vector, 3> vectors{};        // by Role, from `position`
  const char* next = line.data();
  const char* const end = next + line.size();
  for (const Column& column : columns_) {
    const char* const start = skip_blanks(next, end);
    if (column.role < Role::position) {
      next = end_of_word(start, end);
      words[int(column.role)] = {start, next};
    } else {
      const bool is_position = column.role == Role::position;
      const double limit = is_position ? max_length : max_label;
      double& value = vectors[int(column.role) - int(Role::position)][column.component];
      next = read_real(start, end, value);
      if (next == nullptr || (next != end && !is_blank(*next)) || !(std::abs(value) <= limit)) {
        check_column_count(line, place, frame);
        next = end_of_word(start, end);
        value = checked_real({start, next}, is_position ? "a position" : "a force", limit, place);
      }
    }
    if (next == start) {
      check_column_count(line, place, frame);
    }
  }
  if (skip_blanks(next, end) != end) {
    check_column_count(line, place, frame);
  }
  if (has_second_forces_ && vectors[1] != vectors[2]) {
    frame.header_place(place.file)
        .fail(
            "the frame has both force and forces columns, and they differ on line {}; "
            "--force-key says which to use",
            place.line);
  }
  frame.elements.push_back(element_of(words[int(Role::species)], words[int(Role::number)], place));
  frame.positions.push_back(vectors[0]);
  if (has_forces_) {
    frame.forces.push_back(vectors[1]);
  }
}

}  // namespace nep
