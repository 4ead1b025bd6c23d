#include "src/model/keyword_line.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/elements.hpp"
#include "src/base/text.hpp"

namespace nep {

KeywordLine::KeywordLine(std::string_view text, const Place& place)
    : file_(place.file), line_(place.line) {
  if (trim(text).find('\r') != std::string_view::npos) {
    fail("lines end in a lone carriage return; save the file with Unix line ends");
  }
  std::string content(text.substr(0, text.find('#')));
  for (std::size_t at = 0; (at = content.find("\xC2\xA0", at)) != std::string::npos;) {
    content.replace(at, 2, " ");  // a no-break space, as in text copied from a web page
  }
  const std::vector<std::string_view> words = split_words(content);
  if (!words.empty()) {
    keyword_ = lower_case(words[0]);
    values_.assign(words.begin() + 1, words.end());
  }
}

const KeywordLine& KeywordLine::expect(int fewest, int most) const {
  if (count() < fewest || count() > most) {
    fail("{} needs {} value{}, not {}", keyword_,
         fewest == most ? std::to_string(most) : fmt::format("{} to {}", fewest, most),
         most == 1 ? "" : "s", count());
  }
  return *this;
}

const std::string& KeywordLine::word(int index) const {
  if (index >= count()) {
    fail("{} needs more values", keyword_);
  }
  return values_[index];
}

double KeywordLine::real(int index, double low, double high) const {
  const double value = parse_real(word(index)).value_or(NAN);
  if (!std::isfinite(value)) {
    fail("{} needs a number, not {}", keyword_, quote(word(index)));
  }
  if (value < low) {
    fail("{} is {}, but must {}", keyword_, value,
         low == 0 ? "not be negative" : fmt::format("be at least {}", low));
  }
  if (value > high) {
    fail("{} is {}, but must be at most {}", keyword_, value, high);
  }
  return value;
}

double KeywordLine::positive(int index) const {
  const double value = real(index, 0);
  if (value == 0) {
    fail("{} must be above 0", keyword_);
  }
  return value;
}

int KeywordLine::integer(int index, int low, int high) const {
  const double value = real(index, low, high);
  if (value != std::floor(value)) {
    fail("{} needs a whole number, not {}", keyword_, quote(word(index)));
  }
  return int(value);
}

std::vector<int> KeywordLine::elements() const {
  if (!parse_real(word(0))) {
    fail("{} needs the number of elements before their symbols", keyword_);
  }
  const int announced = integer(0, 1, element_count);
  if (announced != count() - 1) {
    fail("{} announces {} elements and lists {}", keyword_, announced, count() - 1);
  }
  std::vector<int> elements;
  for (int i = 1; i < count(); ++i) {
    const int element = atomic_number(word(i));
    if (element == 0) {
      fail("{} is not an element from H to Pu", quote(word(i)));
    }
    if (std::ranges::count(elements, element) > 0) {
      fail("{} is listed twice", word(i));
    }
    elements.push_back(element);
  }
  return elements;
}

std::vector<Cutoff> KeywordLine::cutoffs(int pairs, int types) const {
  std::vector<Cutoff> result;
  for (int t = 0; t < types; ++t) {
    const int first = pairs == 1 ? 0 : 2 * t;
    const Cutoff cutoff{real(first, min_cutoff, max_cutoff),
                        real(first + 1, min_cutoff, max_cutoff)};
    if (cutoff.angular > cutoff.radial) {
      fail("the angular cutoff {} is above the radial cutoff {}", cutoff.angular, cutoff.radial);
    }
    result.push_back(cutoff);
  }
  return result;
}

std::pair<int, int> KeywordLine::counts(int most) const {
  expect(2, 2);
  return {integer(0, 0, most - 1) + 1, integer(1, 0, most - 1) + 1};
}

std::pair<int, unsigned> KeywordLine::l_max_and_extras() const {
  expect(1, 1 + extra_invariant_count);
  const int l_max = integer(0, 1, max_l);
  unsigned extras = 0;
  for (int i = 1; i < count(); ++i) {
    extras |= flag(i) ? 1U << (i - 1) : 0;
  }
  if (const std::optional<std::string> objection = extras_objection(l_max, extras)) {
    fail("{}", *objection);
  }
  return {l_max, extras};
}

int KeywordLine::neurons(int most) const {
  if (expect(1, 2).count() == 2 && flag(1)) {
    fail("a second hidden layer is not supported");
  }
  return integer(0, 1, most);
}

}  // namespace nep
