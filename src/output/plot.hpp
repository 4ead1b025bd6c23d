// Plots as SVG that needs no style sheet, so that one can be saved and put into a paper.
#pragma once

#include <string>
#include <vector>

#include "src/analysis/histograms.hpp"

namespace nep {

// Text as text, in HTML or SVG.
std::string escaped(std::string_view text);

struct PlotAxis {
  std::string label;  // with its unit
  double low, high;
  bool logarithmic = false;
};

struct PlotPoint {
  double x, y;
};

class Plot {
 public:
  // Ranges that are empty are widened.
  Plot(const std::string& title, PlotAxis x, PlotAxis y);

  // Series take the palette's colours in turn. An empty name stays out of the legend.
  void line(const std::vector<PlotPoint>& points, const std::string& name);
  void guide(PlotPoint from, PlotPoint to, const std::string& name = "");
  // With a colour bar.
  void density(const DensityGrid& grid);
  // Rings a point, and names it unless another name is in the way.
  void mark(PlotPoint point, const std::string& name);
  void note(const std::string& text);

  std::string svg() const;

 private:
  double x_of(double x) const;
  double y_of(double y) const;
  void add_legend(const std::string& name, const std::string& stroke);
  std::string axes() const;

  std::string title_;
  PlotAxis x_, y_;
  std::string data_, overlay_;
  std::vector<PlotPoint> named_;  // in pixels
  int series_ = 0, notes_ = 0, legends_ = 0;
};

}  // namespace nep
