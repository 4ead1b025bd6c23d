#include "src/output/plot.hpp"

#include <spdlog/fmt/compile.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "src/base/text.hpp"

namespace nep {
namespace {

// The picture and the box of the data in it, in pixels.
constexpr int picture_width = 350, picture_height = 316;
constexpr int box_left = 62, box_top = 26, box_side = 244;
constexpr int text_line = 15;

// Okabe and Ito's colours, which the colour-blind can tell apart, and steps of viridis.
constexpr std::array series_colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7"};
constexpr std::array density_colours{"#440154", "#46327e", "#365c8d", "#277f8e",
                                     "#1fa187", "#4ac16d", "#a0da39", "#fde725"};

double scaled(const PlotAxis& axis, double value) {
  const double share = axis.logarithmic
                           ? std::log(value / axis.low) / std::log(axis.high / axis.low)
                           : (value - axis.low) / (axis.high - axis.low);
  return std::isnan(share) ? -1 : std::clamp(share, -30.0, 30.0);
}

PlotAxis with_a_range(PlotAxis axis) {
  if (!std::isfinite(axis.high - axis.low) || (axis.logarithmic && axis.low <= 0)) {
    axis.low = axis.high = 1;
  }
  if (!(axis.high - axis.low > 1e-9 * std::abs(axis.high))) {
    const double margin = axis.high == 0 ? 1 : std::abs(axis.high) / 2;
    axis.low -= margin;
    axis.high += margin;
  }
  return axis;
}

std::vector<double> ticks_of(const PlotAxis& axis) {
  std::vector<double> ticks;
  if (const double decades = std::log10(axis.high / axis.low); axis.logarithmic && decades > 0.7) {
    const int stride = int(decades / 6) + 1;
    for (int power = int(std::floor(std::log10(axis.low))); std::pow(10, power) <= axis.high;
         ++power) {
      for (const double digit : {1, 2, 5}) {
        const double tick = digit * std::pow(10, power);
        if ((digit == 1 || decades < 2.2) && power % stride == 0 && tick >= axis.low &&
            tick <= axis.high) {
          ticks.push_back(tick);
        }
      }
    }
    return ticks;
  }
  // Long numbers need more room.
  const double span = axis.high - axis.low;
  const double least = span / (std::abs(axis.high) > 1000 * span || span > 1e4 ? 3 : 6.5);
  const double power = std::pow(10, std::floor(std::log10(least)));
  const double step = power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
  for (auto i = std::int64_t(std::ceil(axis.low / step)); double(i) * step <= axis.high; ++i) {
    ticks.push_back(double(i) * step);
  }
  return ticks;
}

std::string tick_text(double value) {
  const std::string digits = fmt::format("{:.9g}", std::abs(value));
  return value < 0 ? "−" + digits : digits;
}

// Pixels to a tenth, as whole numbers: the data are drawn at ten times their size, and scaled down.
int tenths(double pixels) { return int(std::lround(10 * pixels)); }

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : valid_utf8(std::string(text))) {
    const bool is_special = c == '&' || c == '<' || c == '>' || c == '"' || c == '\'';
    if (is_special) {
      result += fmt::format("&#{};", int(c));
    } else {
      result += std::uint8_t(c) < ' ' ? ' ' : c;
    }
  }
  return result;
}

Plot::Plot(const std::string& title, PlotAxis x, PlotAxis y)
    : title_(escaped(title)), x_(with_a_range(std::move(x))), y_(with_a_range(std::move(y))) {}

double Plot::x_of(double x) const { return box_side * scaled(x_, x); }
double Plot::y_of(double y) const { return box_side * (1 - scaled(y_, y)); }

void Plot::add_legend(const std::string& name, const std::string& stroke) {
  if (!name.empty()) {
    const int y = text_line * ++legends_;
    overlay_ += fmt::format(
        R"(<path d="M{} {}h16" stroke-width="1.5" {}/><text x="{}" y="{}" text-anchor="end">{}</text>)",
        box_side - 22, y - 4, stroke, box_side - 26, y, escaped(name));
  }
}

void Plot::line(const std::vector<PlotPoint>& points, const std::string& name) {
  const std::string stroke =
      fmt::format(R"(stroke="{}")", series_colours[series_++ % series_colours.size()]);
  data_ += fmt::format(
      R"(<polyline fill="none" stroke-width="16" stroke-linejoin="round" stroke-linecap="round" {} points=")",
      stroke);
  for (std::size_t i = 0; i < points.size() + (points.size() == 1 ? 1 : 0);
       ++i) {  // one point is a dot
    const PlotPoint& point = points[i % points.size()];
    data_ += fmt::format(FMT_COMPILE("{},{} "), tenths(x_of(point.x)), tenths(y_of(point.y)));
  }
  data_ += "\"/>";
  add_legend(name, stroke);
}

void Plot::guide(PlotPoint from, PlotPoint to, const std::string& name) {
  data_ += fmt::format(
      R"(<path d="M{} {}L{} {}" stroke="#666" stroke-width="8" stroke-dasharray="40 30"/>)",
      tenths(x_of(from.x)), tenths(y_of(from.y)), tenths(x_of(to.x)), tenths(y_of(to.y)));
  add_legend(name, R"(stroke="#666" stroke-dasharray="4 3")");
}

void Plot::density(const DensityGrid& grid) {
  const std::int64_t first = grid.first_bin();
  const int bins = int(grid.last_bin() - first) + 1;
  double most = 2;
  for (int cell = 0; cell < bins * bins; ++cell) {
    most = std::max(most, grid.count(first + cell % bins, first + cell / bins));
  }
  const double levels_per_log = (double(density_colours.size()) - 1e-9) / std::log(most);
  std::array<std::string, density_colours.size()> paths;
  for (int row = 0; row < bins; ++row) {
    const auto level_of = [&](int column) {
      const double count = column < bins ? grid.count(first + column, first + row) : 0;
      return count > 0 ? int(std::log(count) * levels_per_log) : -1;
    };
    for (int start = 0, level = level_of(0), end = 1; end <= bins; ++end) {
      if (const int next = level_of(end); next != level) {
        if (level >= 0) {
          paths[level] += fmt::format(FMT_COMPILE("M{} {}h{}"), start, row, end - start);
        }
        start = end;
        level = next;
      }
    }
  }

  const double corner = double(first) * grid.width();
  const double pixels = x_of(corner + grid.width()) - x_of(corner);
  data_ += fmt::format(
      R"svg(<g shape-rendering="crispEdges" transform="translate({0} {1})scale({2:.4f} -{2:.4f})">)svg",
      tenths(x_of(corner)), tenths(y_of(corner) - pixels / 2), 10 * pixels);
  constexpr int swatch = 14;
  for (int level = 0; level < int(paths.size()); ++level) {
    data_ += fmt::format(R"(<path stroke="{}" d="{}"/>)", density_colours[level], paths[level]);
    overlay_ +=
        fmt::format(R"(<rect x="{}" y="{}" width="8" height="{}" fill="{}"/>)", box_side + 8,
                    box_side - swatch * (level + 2), swatch, density_colours[level]);
  }
  data_ += "</g>";
  overlay_ += fmt::format(
      R"(<g font-size="10"><text x="{0}" y="{1}">1</text><text x="{0}" y="{2}">{3:.{4}g}</text>)"
      R"svg(<text transform="translate({5} {6})rotate(-90)" text-anchor="middle">points in a bin</text></g>)svg",
      box_side + 5, box_side - 3, box_side - swatch * 9 - 4, most, most < 1e5 ? 5 : 1,
      box_side + 28, box_side - swatch * 5);
}

void Plot::mark(PlotPoint point, const std::string& name) {
  const PlotPoint at{x_of(point.x), y_of(point.y)};
  overlay_ += fmt::format(
      R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="none" stroke="{}" pointer-events="all"><title>{}</title></circle>)",
      at.x, at.y, series_colours[1], escaped(name));
  const auto is_in_the_way = [&](const PlotPoint& other) {
    return std::abs(other.x - at.x) < 8 * text_line && std::abs(other.y - at.y) < text_line;
  };
  if (std::ranges::none_of(named_, is_in_the_way)) {
    // Away from the diagonal, if there is room.
    constexpr int room = 4 * text_line;
    const bool is_left = at.x > box_side - room || (at.x > room && point.y > point.x);
    overlay_ += fmt::format(
        R"(<text x="{:.0f}" y="{:.0f}" font-size="10" fill="{}" text-anchor="{}">{}</text>)",
        at.x + (is_left ? -7 : 7), at.y + 3, series_colours[1], is_left ? "end" : "start",
        escaped(name));
    named_.push_back(at);
  }
}

void Plot::note(const std::string& text) {
  overlay_ +=
      fmt::format(R"(<text x="8" y="{}">{}</text>)", text_line * ++notes_ + 2, escaped(text));
}

std::string Plot::axes() const {
  std::string marks = fmt::format("M0 0h{0}v{0}h-{0}z", box_side);
  std::string labels;
  for (const double tick : ticks_of(x_)) {
    const long x = std::lround(x_of(tick));
    marks += fmt::format("M{} {}v4", x, box_side);
    labels += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", x, box_side + 17,
                          tick_text(tick));
  }
  for (const double tick : ticks_of(y_)) {
    const long y = std::lround(y_of(tick));
    marks += fmt::format("M0 {}h-4", y);
    labels +=
        fmt::format(R"(<text x="-7" y="{}" text-anchor="end">{}</text>)", y + 4, tick_text(tick));
  }
  return fmt::format(
      R"(<path d="{0}" fill="none" stroke="#000"/>{1}<g text-anchor="middle" font-size="13">)"
      R"(<text x="{2}" y="-9" font-weight="bold">{3}</text><text x="{2}" y="{4}">{5}</text>)"
      R"svg(<text transform="translate(-48 {2})rotate(-90)">{6}</text></g>)svg",
      marks, labels, box_side / 2, title_, box_side + 37, escaped(x_.label), escaped(y_.label));
}

std::string Plot::svg() const {
  // The inner <svg> clips the data to their box.
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="plot" role="img" aria-label="{0}" width="{1}" height="{2}" )"
      R"(viewBox="-{3} -{4} {1} {2}" font-family="Helvetica,Arial,sans-serif" font-size="11.5">)"
      R"(<svg width="{5}" height="{5}" viewBox="0 0 {5}0 {5}0">{6}</svg>{7}{8}</svg>)"
      "\n",
      title_, picture_width, picture_height, box_left, box_top, box_side, data_, axes(), overlay_);
}

}  // namespace nep
