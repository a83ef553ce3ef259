#include "vecchia/apply.hpp"

#include <atomic>
#include <cmath>

#include "support/lanes.hpp"

namespace geowhiten {
namespace {

// Computes out = own * values + others * (weights . sources), a slot at a time.
class Combiner {
 public:
  Combiner(const Operator& op, MatrixIn<double> values, const double* sources,
           MatrixOut<double> out)
      : op_(op), values_(values), sources_(sources), out_(out), k_(values.cols()) {}

  void combine(Index slot, double own, double others) {
    neighbors_ = op_.graph.neighbors.row(slot).data();
    weights_ = op_.weights.row(slot).data();
    row_ = op_.graph.rows[slot];
    own_ = own;
    others_ = others;
    if (k_ >= Lanes<8>::size) return sweep<8>();
    if (k_ >= Lanes<3>::size) return sweep<3>();
    if (k_ >= Lane::size) return sweep<1>();
    for (Index column = 0; column < k_; ++column) combine_column(column);
  }

  bool finite() const { return sum(zeros_) == 0; }

 private:
  // A last, short stretch of columns overlaps the one before it.
  template <int N>
  void sweep() {
    Index column = 0;
    for (; column + Lanes<N>::size <= k_; column += Lanes<N>::size) combine_columns<N>(column);
    for (; column < k_; column += lane_count) combine_columns<1>(std::min(column, k_ - lane_count));
  }

  template <int N>
  void combine_columns(Index column) {
    Lanes<N> total = 0.0;
    for_each_neighbor([&](double weight, const double* source) {
      total = madd(weight, Lanes<N>::load(source + column), total);
    });
    const Lanes<N> result =
        Lanes<N>::load(values_.row(row_).data() + column) * own_ + total * others_;
    result.store(&out_(row_, column));
    for (int i = 0; i < N; ++i)
      zeros_ = madd(Lane::load(&out_(row_, column + i * lane_count)), 0.0, zeros_);
  }

  // Rounds as a lane does, so a column's result does not depend on the columns beside it.
  void combine_column(Index column) {
    Lane total = 0.0;
    for_each_neighbor(
        [&](double weight, const double* source) { total = madd(weight, source[column], total); });
    const double result = values_(row_, column) * own_ + packet::pfirst(total.part[0]) * others_;
    out_(row_, column) = result;
    zeros_ = madd(result, 0.0, zeros_);
  }

  template <class Visit>
  EIGEN_ALWAYS_INLINE void for_each_neighbor(Visit visit) const {
    for (Index i = 0, m = op_.weights.cols(); i < m && neighbors_[i] != no_neighbor; ++i) {
      visit(weights_[i], sources_ + neighbors_[i] * k_);
    }
  }

  const Operator& op_;
  const MatrixIn<double> values_;
  const double* const sources_;
  MatrixOut<double> out_;
  const Index k_;
  const Row* neighbors_ = nullptr;
  const double* weights_ = nullptr;
  Index row_ = 0;
  double own_ = 0, others_ = 0;
  Lane zeros_ = 0.0;  // every result times zero: NaN once any result is not finite
};

template <class Step>
bool for_each_slot(const Operator& op, MatrixIn<double> values, const double* sources,
                   MatrixOut<double> out, const Team& team, Step step) {
  std::atomic<bool> finite{true};
  parallel_for(team, op.variance.size(), 1024, [&](Index begin, Index end) {
    Combiner combiner(op, values, sources, out);
    for (Index i = begin; i < end; ++i) step(combiner, i);
    if (!combiner.finite()) finite = false;
  });
  return finite;
}

}  // namespace

bool whiten(const Operator& op, MatrixIn<double> values, MatrixIn<double> sources,
            MatrixOut<double> out, const Team& team) {
  return for_each_slot(op, values, sources.data(), out, team, [&](Combiner& combiner, Index slot) {
    const double scale = 1 / std::sqrt(op.variance[slot]);
    combiner.combine(slot, scale, -scale);
  });
}

bool recorrelate(const Operator& op, MatrixIn<double> values, MatrixIn<double> sources,
                 MatrixOut<double> out, const Team& team) {
  return for_each_slot(op, values, sources.data(), out, team, [&](Combiner& combiner, Index slot) {
    combiner.combine(slot, std::sqrt(op.variance[slot]), 1);
  });
}

bool recorrelate_in_order(const Operator& op, VectorIn<Row> order, MatrixIn<double> values,
                          MatrixOut<double> out, const Team& team) {
  const Team alone{1, team.poll};
  return for_each_slot(op, values, out.data(), out, alone, [&](Combiner& combiner, Index rank) {
    combiner.combine(order[rank], std::sqrt(op.variance[order[rank]]), 1);
  });
}

}  // namespace geowhiten
