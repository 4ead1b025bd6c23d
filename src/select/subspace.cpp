#include "src/select/subspace.hpp"

namespace nep {
namespace {

// Of the features' total mean square. A direction under this has a singular value of less than
// about 1e-4 times the largest.
constexpr double least_share = 6e-9;
constexpr int most_probes = 64;

// The lower triangle of the mean of c c^T, over the columns c that `block_of(first, count)` gives.
template <class BlockOf>
Eigen::MatrixXd mean_gram(Products& products, Eigen::Index rows, Eigen::Index columns,
                          BlockOf block_of) {
  Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(rows, rows);
  in_column_blocks(columns, [&](Eigen::Index first, Eigen::Index count) {
    products.add_gram(view_of(block_of(first, count)), sum.data());
  });
  return sum / double(columns);
}

Floats principal_axes(Products& products, const Factors& factors, const Floats& sample_factors) {
  const Eigen::MatrixXd moments =
      mean_gram(products, sample_factors.rows(), sample_factors.cols(),
                [&](auto first, auto count) { return sample_factors.middleCols(first, count); });
  Floats axes = Floats::Identity(factors.size(), factors.size());
  for (const auto& [first, count] : factors.parts()) {
    axes.block(first, first, count, count) =
        eigenvectors(moments.block(first, first, count, count)).transpose().cast<float>();
  }
  return axes;
}

// The features that are large enough to span or to probe, largest first.
struct Candidates {
  std::vector<FactorPair> pairs;
  double floor;  // of a direction's mean square

  Candidates(Products& products, const Factors& factors, const Floats& turned) {
    const Eigen::MatrixXd square_moments =
        mean_gram(products, turned.rows(), turned.cols(), [&](auto first, auto count) {
          return Floats(turned.middleCols(first, count).array().square());
        });
    const std::vector<FactorPair> all = factors.features();
    Eigen::VectorXf mean_squares(all.size());
    for (int i = 0; i < mean_squares.size(); ++i) {
      mean_squares[i] = float(square_moments(all[i][1], all[i][0]));
    }
    floor = least_share * mean_squares.sum();
    for (const int i :
         largest(mean_squares, (mean_squares.array() > float(floor)).count() + most_probes)) {
      pairs.push_back(all[i]);
    }
  }
};

// Elimination on the atoms that stand out most, once the features are whitened.
std::vector<int> find_seeds(Products& products, const Floats& turned,
                            const std::vector<FactorPair>& spanning, const Floats& whitening) {
  constexpr int atoms_per_seed = 4;
  constexpr float least_pivot = 1e-2F;  // a whitened feature has an RMS of 1
  const auto whitened = [&](const FloatsRef& factors) {
    return product(products, whitening, pair_products(factors, spanning));
  };
  Eigen::VectorXf leverages(turned.cols());
  in_column_blocks(turned.cols(), [&](Eigen::Index first, Eigen::Index count) {
    leverages.segment(first, count) =
        whitened(turned.middleCols(first, count)).colwise().squaredNorm();
  });
  // The copies of one atom in a crystal would crowd out the others, so more are tried if need be.
  for (Eigen::Index count = atoms_per_seed * whitening.rows();; count *= 4) {
    const std::vector<int> tried = largest(leverages, count);
    std::vector<int> seeds = pivot_columns(whitened(columns_of(turned, tried)), least_pivot);
    if (seeds.size() == spanning.size() || count >= turned.cols()) {
      std::ranges::transform(seeds, seeds.begin(), [&](int i) { return tried[i]; });
      return seeds;
    }
  }
}

}  // namespace

Subspace find_subspace(Products& products, const Factors& factors, const FloatsRef& sample) {
  Subspace result;
  ActiveAtoms& set = result.set;
  Floats turned = factors.for_atoms(sample);
  set.axes = principal_axes(products, factors, turned);
  turned = product(products, set.axes, turned);

  const Candidates candidates(products, factors, turned);
  const Eigen::MatrixXd gram =
      mean_gram(products, std::ssize(candidates.pairs), turned.cols(), [&](auto first, auto count) {
        return pair_products(turned.middleCols(first, count), candidates.pairs);
      });
  const auto [order, factor] = pivoted_cholesky(gram, candidates.floor);
  if (factor.cols() == 0) {  // a network of zeros
    return result;
  }
  for (int i = 0; i < factor.cols(); ++i) {
    set.kept.push_back(candidates.pairs[order[i]]);
  }
  const Floats whitening = inverse_of_lower(factor.topRows(factor.cols())).cast<float>();
  result.seeds = find_seeds(products, turned, set.kept, whitening);
  // Fewer seeds mean that the last pivots were rounding errors.
  const Eigen::Index rank = std::ssize(result.seeds);
  set.kept.resize(rank);

  // The probes are the other features with the most left over. The small share of their own size
  // decides where all are explained, as with very few atoms.
  const auto others = factor.bottomLeftCorner(factor.rows() - rank, rank);
  Eigen::VectorXf left_over(others.rows());
  for (Eigen::Index i = 0; i < others.rows(); ++i) {
    left_over[i] =
        float((1 + 1e-5) * gram.diagonal()[order[rank + i]] - others.row(i).squaredNorm());
  }
  const std::vector<int> probes = largest(left_over, most_probes);
  // A row of zeros stands in if every feature spans.
  set.to_residual =
      Floats::Zero(std::max<Eigen::Index>(1, std::ssize(probes)), rank + std::ssize(probes));
  for (int i = 0; i < std::ssize(probes); ++i) {
    set.kept.push_back(candidates.pairs[order[rank + probes[i]]]);
    set.to_residual(i, rank + i) = 1;
  }
  if (!probes.empty() && rank > 0) {
    const Floats probes_from_whitened = others(probes, Eigen::indexing::all).cast<float>();
    set.to_residual.leftCols(rank) =
        -product(products, probes_from_whitened, whitening.topLeftCorner(rank, rank));
  }
  set.largest_residual = float(std::sqrt(candidates.floor));
  return result;
}

}  // namespace nep
