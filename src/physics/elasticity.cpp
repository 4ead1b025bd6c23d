#include "src/physics/elasticity.hpp"

#include <Eigen/Eigenvalues>

#include <numbers>

namespace nep {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Modes = Eigen::SelfAdjointEigenSolver<MatrixXd>;

constexpr int strains = 6;
constexpr double least_curvature = 0.02;  // eV/angstrom^2; below it a mode is free

// The energy of a crystal over its six strains, in Voigt's order, and then its atoms' coordinates.
// A strain is multiplied by a length, so that all are in angstroms and about equally stiff.
class EnergySurface {
 public:
  EnergySurface(Frame crystal, const PredictAll& predict)
      : crystal_(std::move(crystal)),
        predict_(predict),
        length_(std::sqrt(crystal_.atoms()) * std::cbrt(crystal_.volume() / crystal_.atoms())) {
    axes_.cell = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  }

  VectorXd gradient() const { return gradient_of(predict_({&crystal_, 1})[0]); }

  MatrixXd hessian() const {
    constexpr double strain_step = 0.002;
    constexpr double atom_step = 0.005;  // angstrom
    MatrixXd result(size(), size());
    for (int i = 0; i < size(); ++i) {
      const double step = i < strains ? strain_step * length_ : atom_step;
      const VectorXd move = step * VectorXd::Unit(size(), i);
      const std::vector<Prediction> ends =
          predict_(std::array{moved(crystal_, move), moved(crystal_, -move)});
      result.col(i) = (gradient_of(ends[0]) - gradient_of(ends[1])) / (2 * step);
    }
    return (result + result.transpose()) / 2;
  }

  bool is_flat(const VectorXd& gradient) const {
    constexpr double stress = 0.005;  // GPa
    constexpr double force = 1e-3;    // eV/angstrom
    return gradient.head(strains).norm() * length_ * crystal_.stress_per_virial() < stress &&
           gradient.tail(size() - strains).lpNorm<Eigen::Infinity>() < force;
  }

  // 1 for a move after which the Hessian is still roughly right.
  double size_of(const VectorXd& move) const {
    return std::max(move.head(strains).lpNorm<Eigen::Infinity>() / length_ / 0.03,
                    move.tail(size() - strains).lpNorm<Eigen::Infinity>() / 0.08);
  }

  void move_by(const VectorXd& move) {
    crystal_ = moved(crystal_, move);
    axes_ = moved(axes_, move);
  }

  double gpa_per_curvature() const { return length_ * length_ * crystal_.stress_per_virial(); }
  Deformation deformation() const {
    const auto& [x, y, z] = axes_.cell;
    return {{{x[0], y[0], z[0]}, {x[1], y[1], z[1]}, {x[2], y[2], z[2]}}};
  }

 private:
  int size() const { return strains + 3 * crystal_.atoms(); }

  Frame moved(Frame frame, const VectorXd& move) const {
    const VectorXd e = move.head(strains) / length_;
    for (int i = 0; i < 3 * frame.atoms(); ++i) {
      frame.positions[i / 3][i % 3] += move[strains + i];
    }
    deform(frame, {{{1 + e[0], e[5] / 2, e[4] / 2},
                    {e[5] / 2, 1 + e[1], e[3] / 2},
                    {e[4] / 2, e[3] / 2, 1 + e[2]}}});
    return frame;
  }

  VectorXd gradient_of(const Prediction& prediction) const {
    constexpr std::array in_virial{0, 1, 2, 4, 5, 3};
    VectorXd result(size());
    for (int i = 0; i < size(); ++i) {
      result[i] = i < strains ? -prediction.virial[in_virial[i]] / length_
                              : -prediction.forces[(i - strains) / 3][(i - strains) % 3];
    }
    return result;
  }

  Frame crystal_;
  Frame axes_;  // a unit cube that is deformed with it
  const PredictAll& predict_;
  double length_;
};

// Newton's method. It goes downhill along a mode of negative curvature, unless it keeps to a saddle
// that is near.
bool relax(EnergySurface& surface, bool keeps_to_saddles) {
  constexpr int most_steps = 40;
  constexpr int steps_per_hessian = 4;
  Modes modes;
  for (int step = 0; step < most_steps; ++step) {
    const VectorXd gradient = surface.gradient();
    if (!gradient.allFinite() || surface.is_flat(gradient)) {
      return gradient.allFinite();
    }
    if (step % steps_per_hessian == 0) {
      modes.compute(surface.hessian());
    }
    VectorXd move = VectorXd::Zero(gradient.size());
    for (int k = 0; k < gradient.size(); ++k) {
      const VectorXd mode = modes.eigenvectors().col(k);
      const double curvature = modes.eigenvalues()[k];
      const VectorXd downhill =
          -mode * mode.dot(gradient) / std::max(std::abs(curvature), least_curvature);
      const bool climbs =
          keeps_to_saddles && curvature < -least_curvature && surface.size_of(downhill) < 1;
      move += (climbs ? -1 : 1) * downhill;
    }
    surface.move_by(move / std::max(1.0, surface.size_of(move)));
  }
  return false;
}

// In any axes, Kelvin's matrix of a cubic crystal has the eigenvalue C11 + 2 C12 for a change of
// volume, C11 - C12 twice, and 2 C44 three times.
std::optional<Elasticity::Cubic> as_cubic(const MatrixXd& kelvin) {
  const double tolerance = 0.003 * kelvin.norm();
  VectorXd swelling = VectorXd::Zero(strains);
  swelling.head(3).fill(std::numbers::inv_sqrt3);
  const double volume_stiffness = swelling.dot(kelvin * swelling);
  if ((kelvin * swelling - volume_stiffness * swelling).norm() > tolerance) {
    return std::nullopt;
  }
  // The change of volume is lifted above the five shears.
  const VectorXd shears =
      Modes(kelvin + 3 * kelvin.norm() * swelling * swelling.transpose()).eigenvalues();
  for (const auto& [two, three] : {std::pair(0, 2), std::pair(3, 0)}) {
    if (shears[two + 1] - shears[two] < tolerance &&
        shears[three + 2] - shears[three] < tolerance) {
      const double difference = shears.segment(two, 2).mean();
      return Elasticity::Cubic{.c11 = (volume_stiffness + 2 * difference) / 3,
                               .c12 = (volume_stiffness - difference) / 3,
                               .c44 = shears.segment(three, 3).mean() / 2};
    }
  }
  return std::nullopt;
}

}  // namespace

Elasticity find_elasticity(Frame crystal, bool is_at_rest, const PredictAll& predict) {
  constexpr double least_modulus = 0.01;  // GPa; rounding gives less
  EnergySurface surface(std::move(crystal), predict);
  Elasticity result;
  if (!relax(surface, is_at_rest)) {
    return result;
  }
  result.deformation = surface.deformation();

  // The atoms follow a strain along their stable modes.
  const MatrixXd hessian = surface.hessian();
  const auto coordinates = hessian.rows() - strains;
  const Modes atom_modes(hessian.bottomRightCorner(coordinates, coordinates));
  MatrixXd constants = hessian.topLeftCorner(strains, strains);
  for (int k = 0; k < coordinates; ++k) {
    if (const double curvature = atom_modes.eigenvalues()[k]; curvature > least_curvature) {
      const VectorXd coupling =
          hessian.topRightCorner(strains, coordinates) * atom_modes.eigenvectors().col(k);
      constants -= coupling * coupling.transpose() / curvature;
    }
  }
  constants *= surface.gpa_per_curvature();
  for (int i = 0; i < strains * strains; ++i) {
    result.constants[i / strains][i % strains] = constants(i / strains, i % strains);
  }
  result.bulk_modulus = constants.topLeftCorner(3, 3).sum() / 9;

  MatrixXd kelvin = constants;
  kelvin.bottomRows(3) *= std::numbers::sqrt2;
  kelvin.rightCols(3) *= std::numbers::sqrt2;
  const VectorXd moduli = Modes(kelvin).eigenvalues() / 2;
  result.softest_modulus = moduli[0];
  result.cubic = as_cubic(kelvin);
  using enum Elasticity::State;
  result.state = moduli.cwiseAbs().minCoeff() < least_modulus     ? not_bulk
                 : moduli[0] < 0                                  ? unstable
                 : atom_modes.eigenvalues()[0] < -least_curvature ? atoms_unsettled
                                                                  : stable;
  return result;
}

}  // namespace nep
