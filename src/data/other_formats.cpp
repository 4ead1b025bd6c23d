#include "src/data/other_formats.hpp"

#include <algorithm>

#include "src/base/line_reader.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

using Lines = std::vector<std::string>;

// Without blank ones.
Lines first_lines(const std::string& path) {
  constexpr std::size_t enough = 3;
  Lines lines;
  LineReader reader(path);
  for (std::optional<std::string_view> line; lines.size() < enough && (line = reader.next());) {
    if (!trim(*line).empty()) {
      lines.emplace_back(trim(*line));
    }
  }
  lines.resize(enough);
  return lines;
}

// It starts with the number of frames, and then has a line `atoms has_virial [weight]` for each.
bool is_train_in(const Lines& lines) {
  const std::vector<std::string_view> sizes = split_words(lines[1]);
  const std::vector<std::string_view> next = split_words(lines[2]);
  return parse_integer(lines[0]) && (sizes.size() == 2 || sizes.size() == 3) &&
         parse_integer(sizes[0]) && (sizes[1] == "0" || sizes[1] == "1") && !next.empty() &&
         std::ranges::all_of(next, [](auto word) { return parse_real(word).has_value(); });
}

// Neither ASE nor dpdata reads train.in. After the sizes, a frame has a line with the energy and
// any virial (xx yy zz xy yz zx), a line with the cell, and its atoms.
constexpr std::string_view train_in_converter =
    R"(awk 'NR==1{c=$1;next} NR<=c+1{n[NR-1]=$1;w[NR-1]=(NF>2?$3:1);next} )"
    R"(!r{r=n[++k]+1;print n[k];h="energy="$1" weight="w[k];)"
    R"(if(NF>6)h=h" virial=\""$2" "$5" "$7" "$5" "$3" "$6" "$7" "$6" "$4"\"";next} )"
    R"(r-->n[k]{$0="Lattice=\""$0"\" "h" Properties=species:S:1:pos:R:3:forces:R:3"} 1')";

}  // namespace

void refuse_other_formats(const std::string& path) {
  const auto refuse = [&](std::string_view format, const std::string& command) {
    Place{path, 1}.fail("this is {}, not extended XYZ. Convert it with:\n  {}", format, command);
  };
  const auto with_ase = [&](std::string_view format, std::string_view more = "") {
    return fmt::format("ase convert -i {} -o extxyz {} converted.xyz{}", format, path, more);
  };
  const Lines lines = first_lines(path);
  if (lines[0].starts_with("vasp.") || lines[0].starts_with("POTCAR:")) {
    refuse("a VASP OUTCAR", with_ase("vasp-out"));
  }
  if (lines[0].starts_with("<?xml") && lines[1].starts_with("<modeling")) {
    refuse("a VASP vasprun.xml", with_ase("vasp-xml"));
  }
  if (lines[0].starts_with("ITEM:")) {
    refuse("a LAMMPS dump",
           with_ase("lammps-dump-text",
                    " --read-args \"specorder=['Si','C']\"  # your elements, by LAMMPS type"));
  }
  if (lines[0].starts_with("- of UlmASE-Trajectory")) {
    refuse("an ASE trajectory", with_ase("traj"));
  }
  if (is_train_in(lines)) {
    refuse("GPUMD's old train.in format",
           fmt::format("{} {} > converted.xyz", train_in_converter, path));
  }
}

}  // namespace nep
