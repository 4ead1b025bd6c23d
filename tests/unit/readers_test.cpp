#include <cmath>

#include "src/config/model_settings.hpp"
#include "src/model/nep_txt.hpp"
#include "src/output/checkpoint_file.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

// Feeds seeded slips of the hand to a reader, which may only read them or throw Error.
// Returns how many it refused.
int count_refusals(const std::string& text, const std::function<void(const std::string&)>& read) {
  const std::vector<std::string> slips{"",  " ",   "\n",    "\"",         "=", "-", ":",
                                       "0", "nan", "1e999", "9999999999", "[", "#", {'\0'}};
  int refusals = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Random random{seed};
    std::string changed = text;
    const std::size_t reach = std::min<std::size_t>(text.size(), 700);
    changed.replace(random.next() % reach, random.next() % 4, slips[random.next() % slips.size()]);
    try {
      read(changed);
    } catch (const Error&) {
      ++refusals;
    }
  }
  return refusals;
}

Frame one_atom(const std::string& comment, const std::string& atom = "H 0 0 0") {
  return read_frames(scratch_file(fmt::format("1\n{}\n{}\n", comment, atom))).at(0);
}

}  // namespace

TEST_CASE("comment lines follow the grammar of libAtoms", "[data]") {
  CHECK(one_atom(R"("a key"="x \" energy=9" energy=1.5)").energy == 1.5);
  CHECK(one_atom("note= energy=1.5").energy == 1.5);
  CHECK(one_atom(R"(tags=["a]", "energy=2"] energy=1.5)").energy == 1.5);
  CHECK(one_atom("energy=1.5 energy=1.50").energy == 1.5);
  CHECK_FALSE(one_atom("Bob's third try").has_energy);
  CHECK_FALSE(one_atom("17").periodic[0]);
  for (const char* lattice :
       {"[[3,0,0],[1,4,0],[0,0,5]]", R"("_JSON [[3,0,0],[1,4,0],[0,0,5]]")"}) {
    CHECK(one_atom(fmt::format("Lattice={}", lattice)).cell[1] == Vector{1, 4, 0});
  }
  CHECK(one_atom(R"(Lattice="3 0 0 0 4 0 0 0 0" pbc="T T F")").periodic ==
        std::array{true, true, false});
  CHECK(one_atom("Properties=name:S:1:species:S:1:pos:R:3", R"("a b" He 1 2 3)").positions[0][2] ==
        3);
  CHECK(one_atom(R"(Lattice="2 0 0 0 2 0 0 0 2" stress="1 2 3 4 5 6")").virial ==
        std::array<double, 6>{-8, -16, -24, -48, -32, -40});
}

TEST_CASE("comment lines that could be misread are refused", "[data]") {
  for (const char* comment :
       {"energy=-7,5", "energy=1.5eV", R"(note="open energy=1 pbc="F F F")", R"(pbc="T T T")",
        R"(stress="1 2 3 4 5 6")", "energy=inf", "Properties=species:S:1:pos:R:2"}) {
    INFO(comment);
    CHECK_THROWS_AS(one_atom(comment), Error);
  }
  CHECK_THROWS_AS(one_atom("", "H 0 0 0 1"), Error);
  CHECK_THROWS_AS(one_atom("", "H 0 0 1e30"), Error);
  CHECK_THROWS_AS(one_atom(std::string(std::size_t(2) << 20U, 'x')), Error);
}

TEST_CASE("damaged files are read or refused, and never crash a reader", "[data]") {
  const std::filesystem::path cases = data_folder() / "input-cases";
  CHECK(count_refusals(read_text(cases / "clean.xyz"), [](const std::string& text) {
          for (const Frame& frame : read_frames(scratch_file(text))) {
            find_pairs(frame, 5, "test");
          }
        }) > 500);
  CHECK(count_refusals(read_text(cases / "nep_in/clean.in"), [](const std::string& text) {
          requested_architecture(NepIn(scratch_file(text), {}));
        }) > 500);
  CHECK(count_refusals(read_text(data_folder() / "reference/smallest/nep.txt"),
                       [](const std::string& text) { read_nep_txt(scratch_file(text)); }) > 500);
  const std::string checkpoint = encode_checkpoint({});
  count_refusals(checkpoint, [&](const std::string& text) {
    decode_checkpoint(text, "test");
    CHECK(text == checkpoint);  // the checksum lets no change through
  });
}

TEST_CASE("models that are not plain potentials are refused by name", "[data]") {
  const std::string text = read_text(data_folder() / "reference/smallest/nep.txt");
  const auto refusal = [&](const std::string& from, const std::string& to) -> std::string {
    try {
      read_nep_txt(scratch_file(std::string(text).replace(text.find(from), from.size(), to)));
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  for (const std::string kind : {"dipole", "polarizability", "temperature", "charge"}) {
    CHECK(refusal("nep4", "nep4_" + kind).find(" " + kind + " model") != std::string::npos);
  }
  CHECK(refusal("ANN 1 0", "ANN 1 5").find("second hidden layer") != std::string::npos);
  CHECK(refusal("ANN 1 0", "ANN 2 0").find("the file ends after") != std::string::npos);
}

TEST_CASE("format 1 holds the same model as nep4", "[data]") {
  for (const char* name : {"default", "nep3", "nep5", "zbl-table", "zbl-typewise", "all-invariants",
                           "cutoff-per-type"}) {
    INFO(name);
    const Model model = read_nep_txt(data_folder() / "reference" / name / "nep.txt");
    const Model again = read_nep_txt(scratch_file(format_nep_format1(model)));
    CHECK(again.offsets == model.offsets);
    CHECK(format_nep_txt(again) == format_nep_txt(model));
  }
}

TEST_CASE("format 1 has pairs outermost, offsets apart, and a 2 for q222", "[data]") {
  Random random{1};
  const Model model = random_model(small_architecture({2, 3}, {1, 1}, 2, 0b101), random);
  const Shape& shape = model.network.shape;
  const std::string text = format_nep_format1(model);
  CHECK(text.find("\nl_max 2 2 0 1 0 0 0\nann 5 0\nenergy_reference ") != std::string::npos);
  const auto c = [&](int n, int k) {
    return model.network.parameters[shape.radial_c(0, 1) + k * shape.radial.width() + n];
  };
  CHECK(text.find(fmt::format("\n{}\n{}\n{}\n{}\n", c(0, 0), c(0, 1), c(0, 2), c(1, 0))) !=
        std::string::npos);
}

TEST_CASE("the limits of GPUMD name their keyword", "[data]") {
  const auto keyword = [](const std::optional<Objection>& objection) {
    return std::string(objection ? objection->keyword : "");
  };
  CHECK(keyword(small_architecture({5, 5}, {17, 5}, 4, 1).md_objection()).empty());
  CHECK(keyword(small_architecture({5, 5}, {18, 5}, 4, 1).md_objection()) == "n_max");
  CHECK(keyword(small_architecture({7, 5}, {7, 5}, 8, 63).md_objection()) == "l_max");
  CHECK(keyword(small_architecture({5, 5}, {14, 5}, 4, 1).format1_objection()) == "n_max");
  CHECK(keyword(small_architecture({5, 5}, {5, 14}, 4, 1).format1_objection()) == "basis_size");
}

TEST_CASE("nep.txt's l_max line is one that old readers take, where there is one", "[data]") {
  CHECK(small_architecture({1, 1}, {1, 1}, 4, 0b000011).l_max_values() == "4 2 1");
  CHECK(small_architecture({1, 1}, {1, 1}, 4, 0b000101).l_max_values() == "4 1 0 1 0 0 0");
}

}  // namespace nep::test
