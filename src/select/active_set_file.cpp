#include "src/select/active_set_file.hpp"

#include "src/base/sealed_file.hpp"

template <>
struct nlohmann::adl_serializer<nep::Floats> {
  static void to_json(json& out, const nep::Floats& matrix) {
    out = {{"rows", matrix.rows()},
           {"by_columns", std::vector(matrix.data(), matrix.data() + matrix.size())}};
  }

  static void from_json(const json& in, nep::Floats& matrix) {
    const auto rows = in.at("rows").get<Eigen::Index>();
    const auto values = in.at("by_columns").get<std::vector<float>>();
    matrix = nep::Floats::Map(values.data(), rows, rows > 0 ? std::ssize(values) / rows : 0);
  }
};

namespace nep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ActiveAtoms, axes, kept, descriptors, inverse, to_residual,
                                   largest_residual)

void to_json(nlohmann::json& out, const ActiveSet& set) {
  out = {{"model_hash", set.model_hash},
         {"frames_hash", set.frames_hash},
         {"sample_atoms", set.sample_atoms},
         {"of_type", set.by_type}};
}

void from_json(const nlohmann::json& in, ActiveSet& set) {
  in.at("model_hash").get_to(set.model_hash);
  in.at("frames_hash").get_to(set.frames_hash);
  set.sample_atoms = in.value("sample_atoms", default_sample_atoms);  // 0.1.0 did not store it
  in.at("of_type").get_to(set.by_type);
}

namespace {
constexpr SealedFormat active_set_format{"active set", 1};
}

std::string encode_active_set(const ActiveSet& set) { return active_set_format.seal(set); }

ActiveSet decode_active_set(std::string_view bytes, std::string_view file) {
  return active_set_format.unseal<ActiveSet>(bytes, {file});
}

}  // namespace nep
