#include "src/output/report.hpp"

#include <spdlog/fmt/ranges.h>

#include "src/base/text.hpp"
#include "src/output/plot.hpp"
#include "src/output/report_plots.hpp"

namespace nep {
namespace {

constexpr std::string_view page_style = R"(
body{font:15px/1.45 system-ui,sans-serif;color:#1b1b1b;background:#fff;max-width:1420px;margin:1.5em auto;padding:0 1em}
h1{font-size:1.5em;margin-bottom:0;overflow-wrap:anywhere}
h2{font-size:1.2em;margin-top:1.6em;border-bottom:1px solid #ccc}
h3{font-size:1em;margin:1em 0 .3em}
p,li{max-width:62em;overflow-wrap:anywhere}
.tables{display:flex;flex-wrap:wrap;gap:0 3em;align-items:flex-start}
.tables>div{max-width:100%;font-size:14px}
.scroll{max-height:32em;overflow:auto}
table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:.15em .55em;text-align:right;border-bottom:1px solid #e6e6e6}
th{position:sticky;top:0;background:#fff;vertical-align:bottom}
th:first-child,td:first-child,.words td,.words th{text-align:left;overflow-wrap:anywhere}
code{white-space:nowrap}
small{font-weight:normal;color:#555}
.warning{background:#fff3e0;border-left:4px solid #d55e00;padding:.3em .6em}
.verdict{background:#f2f2f2;border-left:6px solid #777;padding:.1em 1em;margin:1em 0}
.verdict.fit{background:#e8f6f1;border-color:#009e73}
.verdict.unfit{background:#fff3e0;border-color:#d55e00}
.verdict h2{border:0;margin:.5em 0 0}
.verdict ul,.verdict p{margin:.4em 0}
.plot{cursor:pointer;width:clamp(270px,25% - 5px,350px);height:auto;break-inside:avoid}
@media print{.scroll{max-height:none}}
)";

constexpr std::string_view page_script = R"(
for (const plot of document.querySelectorAll('.plot')) plot.onclick = () => {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(plot)], {type: 'image/svg+xml'}));
  link.download = plot.getAttribute('aria-label').replace(/\W+/g, '_') + '.svg';
  link.click();
};
)";

// Cells are text; this is the one place where it becomes HTML.
class Table {
 public:
  struct Column {
    std::string name, unit = {};
  };

  Table(const std::string& title, const std::vector<Column>& columns, const char* style = "") {
    html_ = title.empty() ? "<div>" : fmt::format("<div><h3>{}</h3>", escaped(title));
    html_ += fmt::format("<div class=scroll><table class=\"{}\"><tr>", style);
    for (const auto& [name, unit] : columns) {
      html_ += fmt::format("<th>{}{}", escaped(name),
                           unit.empty() ? "" : "<br><small>" + escaped(unit) + "</small>");
    }
  }

  void add_row(const std::vector<std::string>& cells) {
    html_ += "\n<tr>";
    for (const std::string& cell : cells) {
      html_.append("<td>").append(escaped(cell));
    }
    ++rows_;
  }

  std::string html() const { return rows_ == 0 ? "" : html_ + "</table></div></div>\n"; }

 private:
  std::string html_;
  int rows_ = 0;
};

std::string side_by_side(const std::string& tables) {
  return tables.empty() ? "" : "<div class=tables>" + tables + "</div>\n";
}

std::string section(const char* heading, const char* introduction, const std::string& body) {
  return body.empty() ? "" : fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}", heading, introduction, body);
}

std::string whole(double count) { return std::to_string(std::int64_t(count)); }

Table::Column error_column(int kind, const char* measure) {
  return {fmt::format("{} {}", targets[kind].name, measure),
          unit_for_display(targets[kind].error_unit)};
}

std::string error_cell(const ErrorSum& sum, int kind,
                       double (ErrorSum::*measure)() const = &ErrorSum::rmse) {
  return sum.count > 0 ? three_digits(targets[kind].error_factor * (sum.*measure)()) : "–";
}

Table errors_table(const std::string& title, const char* first_column) {
  return {title,
          {{first_column},
           {"frames"},
           {"atoms"},
           error_column(0, "RMSE"),
           error_column(1, "RMSE"),
           error_column(2, "RMSE"),
           error_column(3, "RMSE")}};
}

void add_errors(const std::string& name, const Errors& errors, Table& table) {
  std::vector<std::string> cells{name, whole(errors.frames), whole(errors.atoms)};
  for (int kind = 0; kind < target::count; ++kind) {
    cells.push_back(error_cell(errors.of[kind], kind));
  }
  table.add_row(cells);
}

std::string findings_html(const Findings& findings, log::Level level) {
  std::string html;
  for (const Finding& finding : findings) {
    if (finding.level == level) {
      html += fmt::format("<p{}>{}.</p>\n", level == log::Level::info ? "" : " class=warning",
                          escaped(finding.text));
    }
  }
  return html;
}

// With `words` as code.
std::string sentence_html(const std::string& text) {
  std::string html;
  bool is_code = false;
  for (const char c : escaped(text)) {
    is_code = is_code != (c == '`');
    html += c != '`' ? std::string(1, c) : is_code ? "<code>" : "</code>";
  }
  return html + ".";
}

std::string runs_table(const Trials& trials) {
  Table table(
      "Short runs",
      {{"from"}, {"atoms"}, {"steps"}, {"up to", "K"}, {"volume", "%"}, {"got to", "%"}, {"end"}});
  for (const TrialRun& run : trials.runs) {
    table.add_row(
        {run.name, whole(run.atoms), whole(run.conditions.steps), whole(run.conditions.kelvin.last),
         whole(std::round(100 * run.conditions.volume.last)), whole(100 * run.share_done()),
         run.has_collapsed() ? cause_of(run.fate) : "held"});
  }
  return table.html();
}

std::string crystals_table(const Trials& trials) {
  Table table("Relaxed crystals", {{"from"},
                                   {"a, b, c", "Å"},
                                   {"α, β, γ", "°"},
                                   {"volume", "% from the frame"},
                                   {"bulk modulus", "GPa"},
                                   {"elastic constants", "GPa"},
                                   {"softest modulus", "GPa"},
                                   {"state"}});
  for (const CrystalTrial& crystal : trials.crystals) {
    const Elasticity& found = crystal.elasticity;
    if (found.state == Elasticity::State::not_relaxed) {
      table.add_row({crystal.name, "–", "–", "–", "–", "–", "–", state_text(found.state)});
      continue;
    }
    table.add_row({crystal.name, fmt::format("{:.3f}", fmt::join(crystal.lengths, ", ")),
                   fmt::format("{:.1f}", fmt::join(crystal.angles, ", ")),
                   fmt::format("{:+.1f}", std::round(1000 * crystal.volume_change) / 10 + 0.0),
                   fmt::format("{:.1f}", found.bulk_modulus), constants_text(found),
                   fmt::format("{:.1f}", found.softest_modulus), state_text(found.state)});
  }
  return table.html();
}

std::string holes_table(const Stability& stability) {
  Table table("Holes", {{"scan"}, {"barrier"}, {"falls below"}, {"the data"}});
  for (const Scan& scan : stability.dimer_holes) {
    table.add_row({scan.name + " dimer", fmt::format("{:.1f} eV", scan.hole->barrier),
                   fmt::format("{:.2f} Å", scan.hole->x), fmt::format("{:.2f} Å", scan.data_x)});
  }
  for (const Scan& scan : stability.volumes) {
    if (scan.hole) {
      table.add_row({scan.name, fmt::format("{:.2f} eV/atom", scan.hole->barrier),
                     fmt::format("{:.1f} Å³/atom", scan.hole->x),
                     fmt::format("{:.1f} Å³/atom", scan.data_x)});
    }
  }
  return table.html();
}

std::string verdict_html(const Verdict& verdict) {
  std::string html = fmt::format("<div class=\"verdict{}\"><h2>{}</h2>\n<ul>",
                                 !verdict.is_fit   ? ""
                                 : *verdict.is_fit ? " fit"
                                                   : " unfit",
                                 escaped(verdict.headline));
  for (const std::string& reason : verdict.reasons) {
    html += fmt::format("<li>{}\n", sentence_html(reason));
  }
  html += "</ul>";
  for (const std::string& advice : verdict.advice) {
    html += fmt::format("<p>{}</p>\n", sentence_html(advice));
  }
  return html + "</div>\n";
}

std::string stability_html(const Report& report) {
  const Trials trials = report.verdict ? report.verdict->trials : Trials();
  std::string html =
      side_by_side(crystals_table(trials) + runs_table(trials) + holes_table(report.stability));
  for (const Finding& finding : report.stability.findings) {
    html += fmt::format("<p>{}</p>\n", sentence_html(finding.text));
  }
  return html;
}

std::string overview(const Report& report) {
  Table table = errors_table("", "");
  std::string warnings = findings_html(report.audit.findings, log::Level::warning);
  for (const JudgedSet& set : report.sets) {
    add_errors(set.name, set.assessment.errors(), table);
    warnings += findings_html(set.findings, log::Level::warning);
  }
  return table.html() + warnings;
}

std::string element_table(const JudgedSet& set) {
  Table table(set.name, {{"element"},
                         {"atoms"},
                         error_column(target::force, "RMSE"),
                         error_column(target::force, "MAE"),
                         {"R²"}});
  for (int element = 1; element <= element_count; ++element) {
    if (const ErrorSum& sum = set.assessment.forces_of(element); sum.count > 0) {
      table.add_row(
          {std::string(element_symbol(element)), whole(sum.count / 3),
           error_cell(sum, target::force), error_cell(sum, target::force, &ErrorSum::mae),
           std::isfinite(sum.r_squared()) ? fmt::format("{:.4g}", sum.r_squared()) : "–"});
    }
  }
  return table.html();
}

std::string group_table(const JudgedSet& set) {
  const auto& groups = set.assessment.groups();
  if (groups.size() == 1 && groups.contains("")) {
    return "";
  }
  Table table = errors_table(set.name, "config_type");
  std::vector<std::pair<std::string, Errors>> sorted(groups.begin(), groups.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& group) {
    const auto rmse = [&](int kind) {
      const ErrorSum& sum = group.second.of[kind];
      return sum.count == 0 ? 0 : std::isnan(sum.rmse()) ? HUGE_VAL : sum.rmse();
    };
    return std::pair(rmse(target::force), rmse(target::energy));
  });
  for (const auto& [name, errors] : sorted) {
    add_errors(name.empty() ? "(none)" : name, errors, table);
  }
  if (set.assessment.other_groups().frames > 0) {
    add_errors("(all others)", set.assessment.other_groups(), table);
  }
  return table.html();
}

std::string worst_table(const JudgedSet& set) {
  constexpr std::size_t most_shown = 12;
  Table table(set.name, {{"frame"},
                         {"line"},
                         {"atoms"},
                         {"score"},
                         error_column(0, "error"),
                         error_column(1, "RMSE"),
                         error_column(2, "RMSE"),
                         {"config_type"}});
  for (const FrameErrors& frame :
       std::span(set.worst).first(std::min(set.worst.size(), most_shown))) {
    table.add_row({std::to_string(frame.id.number), std::to_string(frame.id.line),
                   whole(frame.atoms), three_digits(frame.score), error_cell(frame.of[0], 0),
                   error_cell(frame.of[1], 1), error_cell(frame.of[2], 2),
                   frame.config_type.data()});
  }
  return table.html();
}

std::string audit_tables(const Report& report) {
  std::string tables;
  for (const auto& [name, set] : report.audit.sets) {
    Table elements(name + ": elements", {{"element"}, {"atoms"}, {"frames"}});
    for (int element = 1; element <= element_count; ++element) {
      if (set.element_atoms[element] > 0) {
        elements.add_row({std::string(element_symbol(element)), whole(set.element_atoms[element]),
                          whole(set.element_frames[element])});
      }
    }
    Table kinds(name + ": frames", {{"with"}, {"frames"}});
    kinds.add_row({"forces", whole(set.frames)});
    kinds.add_row({"an energy", whole(set.energies)});
    kinds.add_row({"a virial", whole(set.virials)});
    for (int size = 0; size < Composition::size_classes; ++size) {
      if (set.frames_by_size[size] > 0) {
        kinds.add_row({Composition::name_of_size(size) + (size == 0 ? " atom" : " atoms"),
                       whole(set.frames_by_size[size])});
      }
    }
    tables += elements.html() + kinds.html();
  }
  Table distances("Shortest training distances", {{"pair"}, {"distance", "Å"}});
  for (const auto& [pair, distance] : report.audit.shortest_distances) {
    distances.add_row({pair, fmt::format("{:.3f}", distance)});
  }
  return side_by_side(tables + distances.html());
}

}  // namespace

std::string format_report(const Report& report) {
  const auto of_sets = [&](auto html_of) {
    std::string html;
    for (const JudgedSet& set : report.sets) {
      html += html_of(set);
    }
    return html;
  };
  const auto parity_row = [](const JudgedSet& set) {
    const std::string plots = parity_plots(set);
    return plots.empty() ? plots : "<div>" + plots + "</div>";
  };
  Table settings("", {{"setting"}, {"value"}}, "words");
  for (const auto& [name, value] : report.settings) {
    settings.add_row({name, value});
  }

  std::string page = fmt::format(
      "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>{0}\n"
      "<meta name=viewport "
      "content=\"width=device-width\">\n<title>{1}</title>\n<style>{2}</style>\n"
      "<h1>{1}</h1>\n<p>{3} A click on a plot saves it as SVG.</p>\n",
      report.is_live ? "<meta http-equiv=refresh content=30>" : "", escaped(report.title),
      page_style, escaped(report.status));
  page += report.verdict ? verdict_html(*report.verdict) : "";
  page += overview(report);
  page += section("Stability",
                  "MD collapses if atoms reach a hole, where the energy falls as they are pushed "
                  "together. The worst runs and holes come first.",
                  stability_html(report));
  page += section("Loss curves", "Training errors are summed while the weights move.",
                  report.epochs.empty() ? "" : loss_plots(report));
  page +=
      section("Parity",
              "Forces and tensors by component. The colours are on a logarithmic scale. Energies "
              "are less the model's offset for each element, and stress is virial over volume.",
              of_sets(parity_row));
  page +=
      section("Error histograms", "A bin is a factor of √2 wide.", error_histograms(report.sets));
  page += section("Errors by element", "Of the forces on its atoms.",
                  side_by_side(of_sets(element_table)));
  page += section("Errors by config_type", "The largest force error first.",
                  side_by_side(of_sets(group_table)));
  page += section("Worst frames",
                  "The score is the largest of a frame's three errors, each over the set's RMSE. "
                  "The worst_*.tsv files list more.",
                  side_by_side(of_sets(worst_table)));
  page += section("Scans", "The curves in which holes were looked for.",
                  stability_plots(report.stability));
  page +=
      section("Audit", "Of the data alone, before training. Warnings are at the top of the page.",
              findings_html(report.audit.findings, log::Level::info) + audit_tables(report));
  page += section("Settings", "With the defaults filled in.", settings.html());
  return page + fmt::format("<script>{}</script>\n</html>\n", page_script);
}

}  // namespace nep
