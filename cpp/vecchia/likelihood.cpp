// For one site with weights b, let a = (-b, 1), let K be its bordered matrix and K_C that of its
// neighbours. Then e = a'z and v = a'K a, and with g = dK a,
//   dv = a'g,   db = K_C^-1 g_C,   de = -db'z_C,
//   information = g_C' K_C^-1 g_C / v + dv dv / (2 v^2).
#include "vecchia/likelihood.hpp"

#include <cmath>

namespace geowhiten {
namespace {

using Kind = Parameter::Kind;

// The sums of one block of slots, lane by lane.
class Accumulator {
 public:
  Accumulator(const Problem& problem, MatrixIn<double> columns,
              const std::vector<Parameter>& parameters)
      : kernel_(problem.kernel),
        columns_(columns),
        parameters_(parameters),
        batch_(problem),
        m_(batch_.m),
        p_(columns.cols()),
        k_(static_cast<Index>(parameters.size())),
        values_(kernel_.components.size() * batch_.pairs),
        stretches_(values_.size()),
        squared_(batch_.pairs),
        change_(batch_.pairs),
        slopes_(batch_.pairs),
        moved_(batch_.points.size()),
        contrast_(m_ + 1),
        gathered_((m_ + 1) * p_),
        errors_(p_),
        error_changes_(p_),
        products_(m_ + 1),
        solved_(k_ * m_),
        variance_changes_(k_),
        totals_(size(p_, k_)) {}

  static Index size(Index p, Index k) { return (1 + k) * (1 + p * p) + k * k; }

  void add(Index slot, Index end, VectorIn<double> importance, FirstFailure& failure) {
    batch_.load(slot, end, squared_.data());
    fill_matrix();
    batch_.solve(failure);
    Lane weight = 0.0, log_variance;
    for (Index lane = 0; lane < lane_count; ++lane) {
      if (lane < batch_.used) weight[lane] = importance.size() ? importance[slot + lane] : 1;
      log_variance[lane] = std::log(batch_.conditional_variance()[lane]);
    }
    const Lane precision = 1.0 / batch_.conditional_variance(), scale = weight * precision;
    for (Index i = 0; i < m_; ++i) contrast_[i] = 0.0 - batch_.weights[i];
    contrast_[m_] = 1.0;
    gather_columns();
    combine_columns(contrast_.data(), m_ + 1, errors_.data());

    Lane *log_totals = totals_.data(), *product_totals = log_totals + 1 + k_;
    Lane* information = product_totals + (1 + k_) * p_ * p_;
    log_totals[0] = madd(weight, log_variance, log_totals[0]);
    add_outer(errors_.data(), scale, product_totals);
    slopes_ready_ = false;
    for (Index j = 0; j < k_; ++j) {
      const Lane change = variance_changes_[j] = differentiate(j) * precision;
      log_totals[1 + j] = madd(weight, change, log_totals[1 + j]);
      // Half of the derivative of e e' / v; the other half is its transpose.
      for (Index c = 0; c < p_; ++c)
        error_changes_[c] = madd(change * 0.5, errors_[c], error_changes_[c]);
      add_outer(error_changes_.data(), 0.0 - scale, product_totals + (1 + j) * p_ * p_);
      for (Index other = 0; other <= j; ++other) {
        Lane total = 0.0;
        for (Index i = 0; i < m_; ++i) {
          const Lane scaled = solved_[j * m_ + i] * batch_.matrix.inverse_pivots[i];
          total = madd(scaled, solved_[other * m_ + i], total);
        }
        total = madd(total, precision, change * variance_changes_[other] * 0.5);
        information[j * k_ + other] = madd(weight, total, information[j * k_ + other]);
      }
    }
  }

  void write(double* totals) const {
    for (const Lane& total : totals_) *totals++ = sum(total);
  }

 private:
  void fill_matrix() {
    Lane* matrix = batch_.matrix.lower.data();
    const Index pairs = batch_.pairs;
    for (std::size_t c = 0; c < kernel_.components.size(); ++c) {
      const Component& component = kernel_.components[c];
      Lane* value = &values_[c * pairs];
      component.formula(component, squared_.data(), pairs, value,
                        k_ ? &stretches_[c * pairs] : nullptr);
      if (c == 0) std::copy_n(value, pairs, matrix);
      for (Index i = 0; c > 0 && i < pairs; ++i) matrix[i] = matrix[i] + value[i];
    }
  }

  void gather_columns() {
    for (Index i = 0; i <= m_; ++i) {
      const double* rows[lane_count];
      for (Index lane = 0; lane < lane_count; ++lane) {
        rows[lane] = columns_.row(batch_.members[i * lane_count + lane]).data();
      }
      for (Index c = 0; c < p_; ++c) {
        double values[lane_count];
        for (Index lane = 0; lane < lane_count; ++lane) values[lane] = rows[lane][c];
        gathered_[c * (m_ + 1) + i] = Lane::load(values);
      }
    }
  }

  void combine_columns(const Lane* factors, Index count, Lane* result) const {
    for (Index c = 0; c < p_; ++c) result[c] = dot(factors, &gathered_[c * (m_ + 1)], count);
  }

  static Lane dot(const Lane* a, const Lane* b, Index count) {
    Lane even = count % 2 ? a[0] * b[0] : 0.0, odd = 0.0;
    for (Index i = count % 2; i < count; i += 2) {
      even = madd(a[i], b[i], even);
      odd = madd(a[i + 1], b[i + 1], odd);
    }
    return even + odd;
  }

  // totals += scale * left e'
  void add_outer(const Lane* left, Lane scale, Lane* totals) const {
    const Lane* errors = errors_.data();
    for (Index r = 0, p = p_; r < p; ++r, totals += p) {
      const Lane factor = left[r] * scale;
      for (Index c = 0; c < p; ++c) totals[c] = madd(factor, errors[c], totals[c]);
    }
  }

  // Returns dv for parameter j. Leaves L^-1 g_C in `solved_` and -de in `error_changes_`.
  Lane differentiate(Index j) {
    Lane* g = products_.data();
    multiply_by_derivative(parameters_[j], g);
    const Lane variance_change = dot(contrast_.data(), g, m_ + 1);
    for (Index i = 0; i < m_; ++i) g[i] = g[i] * batch_.present[i];
    batch_.matrix.solve_lower(g, m_);
    std::copy_n(g, m_, &solved_[j * m_]);
    for (Index i = 0; i < m_; ++i) g[i] = g[i] * batch_.matrix.inverse_pivots[i];
    batch_.matrix.solve_upper(g, m_);
    combine_columns(g, m_, error_changes_.data());
    return variance_change;
  }

  void multiply_by_derivative(const Parameter& parameter, Lane* g) {
    Component component = kernel_.components[parameter.component];
    const Index offset = parameter.component * batch_.pairs;
    const auto multiply = [&](const Lane* lower, double diagonal) {
      multiply_symmetric(lower, diagonal, contrast_.data(), m_ + 1, g);
    };
    switch (parameter.kind) {
      case Kind::variance:
        return multiply(&values_[offset], component.variance);
      case Kind::length:
        return multiply(&stretches_[offset], 0);
      case Kind::shape:
        component.table = parameter.change.data();
        component.formula(component, squared_.data(), batch_.pairs, change_.data(), nullptr);
        return multiply(change_.data(), 0);
      case Kind::metric:
        with_dimensions(batch_.d, [&](auto D) { differentiate_by_metric<D>(parameter.change); });
        return multiply(change_.data(), 0);
      case Kind::nugget:
        std::copy(contrast_.begin(), contrast_.end(), g);
        for (Index i = 0; parameter.change.size() && i < (m_ + 1) * lane_count; ++i) {
          g[i / lane_count][i % lane_count] *= parameter.change(0, batch_.members[i]);
        }
    }
  }

  template <int D>
  void differentiate_by_metric(MatrixIn<double> change) {
    const Index d = D ? D : batch_.d, pairs = batch_.pairs;
    // The derivative by the squared distance, which all directions of the metric share.
    for (Index i = 0; !slopes_ready_ && i < pairs; ++i) {
      Lane stretch = stretches_[i];
      for (std::size_t at = i + pairs; at < stretches_.size(); at += pairs)
        stretch = stretch + stretches_[at];
      slopes_[i] = stretch * -0.5 / max(squared_[i], 1e-280);
    }
    slopes_ready_ = true;

    const Lane *points = batch_.points.data(), *slope = slopes_.data();
    Lane *moved = moved_.data(), *next = change_.data();
    for (Index i = 0, m = m_; i <= m; ++i) {
      Kernel::transform(change, points + i * d, moved + i * d);
      for (Index k = 0; k < i; ++k) {
        Lane total = 0.0;
        for (Index axis = 0; axis < d; ++axis) {
          const Index a = i * d + axis, b = k * d + axis;
          total = madd(points[a] - points[b], moved[a] - moved[b], total);
        }
        *next++ = total * *slope++;
      }
    }
  }

  const Kernel& kernel_;
  const MatrixIn<double> columns_;
  const std::vector<Parameter>& parameters_;
  Batch batch_;
  const Index m_, p_, k_;
  std::vector<Lane> values_, stretches_;         // (components, pairs)
  std::vector<Lane> squared_, change_, slopes_;  // (pairs)
  std::vector<Lane> moved_;                      // (m + 1, d)
  std::vector<Lane> contrast_;                   // (m + 1): a
  std::vector<Lane> gathered_;                   // (p, m + 1)
  std::vector<Lane> errors_, error_changes_;
  std::vector<Lane> products_;  // (m + 1): g
  std::vector<Lane> solved_;    // (k, m)
  std::vector<Lane> variance_changes_;
  std::vector<Lane> totals_;
  bool slopes_ready_ = false;
};

}  // namespace

Sums likelihood_sums(const Problem& problem, MatrixIn<double> columns, VectorIn<double> importance,
                     const std::vector<Parameter>& parameters, const Team& team) {
  const Index slots = problem.graph.rows.size(), p = columns.cols();
  const Index k = static_cast<Index>(parameters.size()), size = Accumulator::size(p, k);

  // Fixed blocks are added in a fixed order, a round at a time so that their memory is bounded.
  const Index block = round_up(problem.block() / 2, 8),
              round = std::clamp<Index>((1 << 23) / size, 16, 4096);
  Dense<double> partial(std::min(round, slots / block + 1), size);
  Eigen::RowVectorXd total = Eigen::RowVectorXd::Zero(size);
  FirstFailure failure;
  for (Index first = 0; first < slots; first += round * block) {
    const Index count = std::min(round * block, slots - first);
    parallel_for(team, count, block, [&](Index begin, Index end) {
      Accumulator accumulator(problem, columns, parameters);
      for (Index slot = first + begin; slot < first + end; slot += lane_count) {
        accumulator.add(slot, first + end, importance, failure);
      }
      accumulator.write(partial.row(begin / block).data());
    });
    for (Index i = 0; i * block < count; ++i) total += partial.row(i);
  }

  Sums sums{total.head(1 + k), MatrixIn<double>(total.data() + 1 + k, (1 + k) * p, p),
            MatrixIn<double>(total.data() + size - k * k, k, k).selfadjointView<Eigen::Lower>(),
            failure.row()};
  for (Index j = 1; j <= k; ++j) {
    auto half = sums.products.middleRows(j * p, p);
    half += half.transpose().eval();
  }
  return sums;
}

}  // namespace geowhiten
