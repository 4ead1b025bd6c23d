// The plots of report.html, each group as a run of <svg> elements.
#pragma once

#include "src/output/report.hpp"

namespace nep {

// With Å for A.
std::string unit_for_display(std::string unit);

std::string loss_plots(const Report& report);
std::string parity_plots(const JudgedSet& set);
std::string error_histograms(const std::vector<JudgedSet>& sets);
std::string stability_plots(const Stability& stability);

}  // namespace nep
