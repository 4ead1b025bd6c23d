#pragma once

#include "src/model/model.hpp"
#include "src/model/nep_txt_records.hpp"

namespace nep {

enum class NepFormat {
  nep2,  // one network for all types; function n is basis function n, times a c for several types
  nep3,  // one network for all types
  nep4,
  nep5,  // one more bias for each type
  format1,
};

struct NepTxtHeader {
  NepFormat format;
  Architecture architecture;  // with all the file's neurons
  bool zbl_table_follows = false;
  NeighbourCounts neighbours;            // zeros if the file has none
  std::vector<double> energy_reference;  // eV an atom, by type
};

// Takes the fields out of the records. Older features are put in today's terms where that is
// exact, and otherwise refused by name.
NepTxtHeader read_header(NepTxtRecords& records);

}  // namespace nep
