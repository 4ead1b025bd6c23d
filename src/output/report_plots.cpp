#include "src/output/report_plots.hpp"

#include "src/base/text.hpp"
#include "src/output/plot.hpp"

namespace nep {
namespace {

struct Series {
  std::string name;
  std::vector<PlotPoint> points;
};

// The range of the finite values, with room above for a legend.
PlotAxis axis_around(std::string label, const std::vector<Series>& all, bool logarithmic) {
  PlotAxis axis{std::move(label), INFINITY, -HUGE_VAL, logarithmic};
  for (const Series& series : all) {
    for (const PlotPoint& point : series.points) {
      if (std::isfinite(point.y) && (!logarithmic || point.y > 0)) {
        axis.low = std::min(axis.low, point.y);
        axis.high = std::max(axis.high, point.y);
      }
    }
  }
  const double span = logarithmic ? axis.high / axis.low : axis.high - axis.low;
  axis.low = logarithmic ? axis.low * std::pow(span, -0.05) : axis.low - 0.05 * span;
  axis.high = logarithmic ? axis.high * std::pow(span, 0.15) : axis.high + 0.15 * span;
  return axis;
}

Plot plot_of(const std::string& title, const PlotAxis& x, const PlotAxis& y,
             const std::vector<Series>& all) {
  Plot plot(title, x, y);
  for (const Series& series : all) {
    plot.line(series.points, series.name);
  }
  return plot;
}

std::string capitalized(std::string word) {
  word[0] = char(std::toupper(word[0]));
  return word;
}

// At most a few hundred epochs, with the first and the last.
template <class ValueOf>
std::vector<PlotPoint> by_epoch(const std::vector<EpochRecord>& epochs, ValueOf value_of) {
  const std::size_t count = std::min<std::size_t>(epochs.size(), 400);
  std::vector<PlotPoint> points;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t epoch = i == 0 ? 0 : i * (epochs.size() - 1) / (count - 1);
    points.push_back({double(epoch + 1), value_of(epochs[epoch])});
  }
  return points;
}

std::string scan_plot(const Scan& scan, const char* x_label, const char* y_label,
                      const char* of_data, double highest) {
  if (scan.points.empty()) {
    return "";
  }
  std::vector<Series> curve(1);
  for (const ScanPoint& point : scan.points) {
    curve[0].points.push_back({point.x, std::min(point.energy, highest)});
  }
  const PlotAxis y = axis_around(y_label, curve, false);
  for (std::size_t i = 0; i < scan.points.size(); ++i) {
    curve[0].points[i].y = scan.points[i].energy;
  }
  Plot plot = plot_of(scan.name + (scan.hole ? ": a hole" : ""),
                      {x_label, scan.points.back().x, scan.points[0].x}, y, curve);
  plot.guide({scan.data_x, y.low}, {scan.data_x, y.high}, of_data);
  return plot.svg();
}

}  // namespace

std::string unit_for_display(std::string unit) {
  return unit.ends_with("/A") ? unit.replace(unit.size() - 1, 1, "Å") : unit;
}

std::string loss_plots(const Report& report) {
  const auto draw = [&](const std::string& title, const std::string& label,
                        const std::vector<Series>& all) {
    const PlotAxis y = axis_around(label, all, true);
    Plot plot = plot_of(title, {"Epoch", 0, double(report.epochs.size())}, y, all);
    if (report.stage2_epoch) {
      plot.guide({*report.stage2_epoch, y.low}, {*report.stage2_epoch, y.high}, "stage 2");
    }
    return plot.svg();
  };
  std::string plots =
      draw("Loss", report.has_test ? "Loss on the test set" : "Loss on the training set",
           {{"", by_epoch(report.epochs, [](const EpochRecord& e) { return e.loss; })}});
  for (int kind = 0; kind < FrameErrors::kinds; ++kind) {
    const Target& shown = targets[kind];
    std::vector<Series> all;
    for (const auto& [name, rmse] : {std::pair("training", &EpochRecord::training_rmse),
                                     std::pair("test", &EpochRecord::test_rmse)}) {
      if ((report.epochs.back().*rmse)[kind] > 0) {
        all.push_back({name, by_epoch(report.epochs, [&, rmse = rmse](const EpochRecord& e) {
                         return shown.error_factor * (e.*rmse)[kind];
                       })});
      }
    }
    if (!all.empty()) {
      plots += draw(capitalized(shown.name),
                    fmt::format("RMSE ({})", unit_for_display(shown.error_unit)), all);
    }
  }
  return plots;
}

std::string parity_plots(const JudgedSet& set) {
  std::string plots;
  for (int kind = 0; kind < target::count; ++kind) {
    const DensityGrid& grid = set.assessment.parity(kind);
    if (grid.empty()) {
      continue;
    }
    const Target& shown = targets[kind];
    const std::string label =
        fmt::format("{}{} ({})", shown.name, kind == target::energy ? " − offsets" : "",
                    unit_for_display(shown.unit));
    const double low = double(grid.first_bin() - 3) * grid.width();
    const double high = double(grid.last_bin() + 4) * grid.width();
    Plot plot(fmt::format("{}: {}", set.name, shown.name), {"Reference " + label, low, high},
              {"NEP " + label, low, high});
    plot.guide({low, low}, {high, high});
    plot.density(grid);
    const ErrorSum& sum = set.assessment.errors().of[kind];
    for (const Outlier& outlier : set.assessment.outliers(kind)) {
      // It must stand out from the errors, and from the diagonal.
      if (outlier.error() > std::max(3.5 * sum.rmse(), 0.04 * (high - low)) &&
          outlier.error() < high - low) {
        plot.mark({outlier.label, outlier.predicted}, fmt::format("frame {}", outlier.frame));
      }
    }
    const std::string unit = unit_for_display(shown.error_unit);
    plot.note(fmt::format("RMSE {} {}", three_digits(shown.error_factor * sum.rmse()), unit));
    plot.note(fmt::format("MAE {} {}", three_digits(shown.error_factor * sum.mae()), unit));
    if (std::isfinite(sum.r_squared())) {
      plot.note(fmt::format("R² {:.5g}", sum.r_squared()));
    }
    plots += plot.svg();
  }
  return plots;
}

std::string error_histograms(const std::vector<JudgedSet>& sets) {
  std::string plots;
  for (int kind = 0; kind < target::count; ++kind) {
    const Target& shown = targets[kind];
    PlotAxis x{fmt::format("Absolute error ({})", unit_for_display(shown.error_unit)), INFINITY, 0,
               true};
    std::vector<Series> all;
    for (const JudgedSet& set : sets) {
      const double count = set.assessment.errors().of[kind].count;
      const LogHistogram& sizes = set.assessment.error_sizes(kind);
      if (count == 0) {
        continue;
      }
      // Many errors vanish by symmetry, so the axis starts a fixed way below the usual ones.
      const double low = sizes.quantile(0.9) / 1000;
      const double high = 2 * sizes.quantile(1);
      x.low = std::min(x.low, shown.error_factor * low);
      x.high = std::max(x.high, shown.error_factor * high);
      Series& series = all.emplace_back(Series{set.name, {}});
      for (int bin = 2; bin < LogHistogram::bins; bin += 2) {
        const double percent = 100 * (sizes.counts[bin] + sizes.counts[bin + 1]) / count;
        for (const double edge :
             {LogHistogram::lower_edge(bin), LogHistogram::lower_edge(bin + 2)}) {
          if (edge > low / 2 && edge < 2 * high) {
            series.points.push_back({shown.error_factor * edge, percent});
          }
        }
      }
    }
    if (!all.empty()) {
      PlotAxis y = axis_around("Share of the values (%)", all, false);
      y.low = 0;
      plots += plot_of(capitalized(shown.name), x, y, all).svg();
    }
  }
  return plots;
}

std::string stability_plots(const Stability& stability) {
  constexpr double highest_dimer_energy = 40;  // eV; ZBL would flatten the rest of the curve
  std::string plots;
  for (const Scan& scan : stability.dimers) {
    plots += scan_plot(scan, "Distance (Å)", "Dimer energy (eV)", "shortest in the data",
                       highest_dimer_energy);
  }
  for (Scan scan : stability.volumes) {
    const double lowest =
        scan.points.empty() ? 0 : std::ranges::min(scan.points, {}, &ScanPoint::energy).energy;
    for (ScanPoint& point : scan.points) {
      point.energy -= lowest;
    }
    plots += scan_plot(scan, "Volume (Å³/atom)", "Energy over the lowest (eV/atom)",
                       "its own volume", INFINITY);
  }
  return plots;
}

}  // namespace nep
