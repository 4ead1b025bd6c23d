#include "src/model/nep_txt_records.hpp"

#include <cmath>

#include "src/base/line_reader.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

double finite_float(std::string_view word, const Place& place) {
  const double value = parse_real(word).value_or(NAN);
  if (!std::isfinite(float(value))) {
    place.fail("expected one finite number, but found {}", quote(word));
  }
  return value;
}

}  // namespace

NepTxtRecords::NepTxtRecords(std::string path) : path_(std::move(path)) {
  LineReader lines(path_);
  Block* block = nullptr;
  std::size_t announced = 0;  // by the block's `@` line
  while (const std::optional<std::string_view> line = lines.next()) {
    const std::string_view text = trim(line->substr(0, line->find('#')));
    const Place place = lines.place();
    if (text.empty()) {
      continue;
    }
    if (!first_line_) {
      if (!first_line_.emplace(text, place).keyword().starts_with("nep")) {
        place.fail("expected the nep line of a NEP model, but found {}", quote(*line));
      }
    } else if (block != nullptr && block->numbers.size() < announced) {
      for (const std::string_view word : split_words(text)) {
        block->numbers.push_back(finite_float(word, place));
      }
      block->last_line = place.line;
    } else if (blocks_.contains("") || parse_real(text)) {
      Block& unnamed = blocks_[""];
      unnamed.numbers.push_back(finite_float(text, place));
      unnamed.last_line = place.line;
    } else if (const KeywordLine field(text, place); field.keyword() == "@") {
      const std::string name = lower_case(field.expect(2, 2).word());
      if (blocks_.contains(name)) {
        field.fail("the block {} is given twice", quote(name));
      }
      block = &blocks_[name];
      block->last_line = place.line;
      announced = field.integer(1, 0);
    } else {
      add_field(field);
    }
  }
  if (!first_line_) {
    lines.place().fail("the file ends before its nep line");
  }
}

void NepTxtRecords::add_field(const KeywordLine& line) {
  if (!fields_.emplace(line.keyword(), line).second) {
    line.fail("{} is given twice", quote(line.keyword()));
  }
}

std::optional<KeywordLine> NepTxtRecords::take_optional_field(const std::string& name) {
  auto field = fields_.extract(name);
  return field ? std::optional(std::move(field.mapped())) : std::nullopt;
}

KeywordLine NepTxtRecords::take_field(const std::string& name) {
  std::optional<KeywordLine> field = take_optional_field(name);
  if (!field) {
    Place{path_}.fail("the model has no {} line", name);
  }
  return std::move(*field);
}

std::size_t NepTxtRecords::block_size(const std::string& name) const {
  return blocks_.contains(name) ? blocks_.at(name).numbers.size() : 0;
}

std::vector<double> NepTxtRecords::take_block(const std::string& name, std::size_t size) {
  Block block = std::move(blocks_[name]);
  blocks_.erase(name);
  const Place place{path_, block.last_line};
  const std::string what = name.empty() ? "the file" : "the block " + name;
  if (block.numbers.size() < size) {
    place.fail("{} ends after {} of the {} numbers that the header calls for", what,
               block.numbers.size(), size);
  }
  if (block.numbers.size() > size) {
    place.fail("{} has {} numbers, but the header calls for {}", what, block.numbers.size(), size);
  }
  return std::move(block.numbers);
}

void NepTxtRecords::refuse_the_rest() const {
  if (!fields_.empty()) {
    const auto& [name, line] = *fields_.begin();
    line.fail("{} is not a line of this kind of model", quote(name));
  }
  if (!blocks_.empty()) {
    const auto& [name, block] = *blocks_.begin();
    Place{path_, block.last_line}.fail(
        "{} is no part of this kind of model",
        name.empty() ? "a number outside the blocks" : "the block " + quote(name));
  }
}

}  // namespace nep
