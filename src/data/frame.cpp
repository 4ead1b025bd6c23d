#include "src/data/frame.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/math/portable.hpp"
#include "src/base/bytes.hpp"
#include "src/base/random.hpp"

namespace nep {
namespace {

struct Sizes {
  std::size_t atoms, forces;
};

void absorb_rounded(const Vector& vector, Random& hash) {
  for (const double x : vector) {
    // The odd offset keeps round numbers away from the edges of the bins.
    hash.absorb(std::int64_t(std::floor(x * 1e4 + 0.3183)));
  }
}

template <class Numbers>
void absorb_bits(const Numbers& numbers, Random& hash) {
  for (const double x : numbers) {
    hash.absorb(std::bit_cast<std::uint64_t>(x));
  }
}

}  // namespace

double FrameHeader::volume() const {
  const auto& [a, b, c] = cell;
  return std::abs(a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) +
                  a[2] * (b[0] * c[1] - b[1] * c[0]));
}

ElementSet Frame::element_set() const {
  ElementSet set;
  for (const int element : elements) {
    set[element] = true;
  }
  return set;
}

double Frame::mean_of(const ByElement& values) const {
  NEP_ASSERT(atoms() > 0);
  double sum = 0;
  for (const int element : elements) {
    sum += values[element];
  }
  return sum / atoms();
}

std::size_t Frame::bytes() const {
  return sizeof(Frame) + elements.size() + (positions.size() + forces.size()) * sizeof(Vector);
}

std::uint64_t Frame::atom_hash(int atom) const {
  Random hash{elements[atom]};
  absorb_rounded(positions[atom], hash);
  return hash.next();
}

std::uint64_t Frame::geometry_hash() const {
  std::uint64_t atom_hashes = 0;
  for (int i = 0; i < atoms(); ++i) {
    atom_hashes += atom_hash(i);
  }
  Random hash{atom_hashes};
  for (const Vector& edge : cell) {
    absorb_rounded(edge, hash);
  }
  return hash.next();
}

std::uint64_t Frame::content_hash() const {
  Random hash{std::uint64_t(number), std::uint64_t(source), std::uint64_t(has_virial)};
  absorb_bits(std::array<double, 3>{energy, weight, energy_weight}, hash);
  absorb_bits(virial, hash);
  for (int axis = 0; axis < 3; ++axis) {
    absorb_bits(cell[axis], hash);
    hash.absorb(std::uint64_t(periodic[axis]));
  }
  for (int i = 0; i < atoms(); ++i) {
    hash.absorb(elements[i]);
    absorb_bits(positions[i], hash);
  }
  for (const Vector& force : forces) {
    absorb_bits(force, hash);
  }
  return hash.next();
}

void pack_frame(const Frame& frame, std::string& bytes) {
  const Sizes sizes{frame.elements.size(), frame.forces.size()};
  const FrameHeader header = frame;
  put_bytes(&header, 1, bytes);
  put_bytes(&sizes, 1, bytes);
  put_bytes(frame.elements.data(), sizes.atoms, bytes);
  put_bytes(frame.positions.data(), sizes.atoms, bytes);
  put_bytes(frame.forces.data(), sizes.forces, bytes);
}

Frame unpack_frame(std::string_view& bytes) {
  FrameHeader header;
  Sizes sizes{};
  NEP_ASSERT(bytes.size() >= sizeof header + sizeof sizes);
  take_bytes(&header, 1, bytes);
  take_bytes(&sizes, 1, bytes);
  Frame frame{header,
              std::vector<std::uint8_t>(sizes.atoms),
              std::vector<Vector>(sizes.atoms),
              std::vector<Vector>(sizes.forces),
              {}};
  take_bytes(frame.elements.data(), sizes.atoms, bytes);
  take_bytes(frame.positions.data(), sizes.atoms, bytes);
  take_bytes(frame.forces.data(), sizes.forces, bytes);
  return frame;
}

}  // namespace nep
