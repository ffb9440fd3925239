#include "mullion/windows/detail/product_algebra.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>

#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

void shift_values(std::vector<Run>& runs, std::int64_t by) {
  for (Run& run : runs) run.from += by;
}

void base_axis(Product& product, int d) {
  MapAxis& axis = product.axes[d];
  if (axis.source_axis < 0) {
    for (Run& run : axis.runs) run.from = run.step = run.drift = 0;
  }
  join_runs(axis.runs);
  if (axis.source_axis < 0) return;
  const std::int64_t least = values_of(axis.runs).lo;
  shift_values(axis.runs, -least);
  product.origin[axis.source_axis] += least;
}

// Appends `product` with other runs on axis d, unless there are none.
void append_with(Product product, int d, std::vector<Run> runs, Products& out) {
  if (runs.empty()) return;
  product.axes[d].runs = std::move(runs);
  base_axis(product, d);
  out.push_back(std::move(product));
}

PerAxis<int> movers_of(const Product& product, int source_axis) {
  PerAxis<int> movers;
  for (int d = 0; d < std::ssize(product.axes); ++d) {
    if (product.axes[d].source_axis == source_axis && moves(product.axes[d])) movers.push_back(d);
  }
  return movers;
}

std::int64_t greatest_value(const MapAxis& axis) { return values_of(axis.runs).hi - 1; }

// The mover whose indices straddle the end of a span least often: about as often as its step fits
// into the reach of the others.
int major_mover(const Product& product, const PerAxis<int>& movers, std::int64_t reach) {
  const auto straddles = [&](int d) {
    const std::int64_t others = reach - greatest_value(product.axes[d]);
    return std::pair(others / common_step(product.axes[d].runs), others);
  };
  return *std::min_element(movers.begin(), movers.end(),
                           [&](int a, int b) { return straddles(a) < straddles(b); });
}

std::vector<Run> preimage(const std::vector<Run>& runs, Interval values, Budget& budget) {
  std::vector<Run> parts;
  for (const Run& run : runs) append_preimage(run, values, parts, budget);
  return parts;
}

// Splits `product` into one product for each of the values in `values` that axis d has.
Products by_value(const Product& product, int d, Interval values, Budget& budget) {
  Products parts;
  const std::vector<Run>& runs = product.axes[d].runs;
  for (Interval left = values_of(preimage(runs, values, budget));
       !left.is_empty() && budget.spend(1);
       left = values_of(preimage(runs, {left.lo + 1, left.hi}, budget))) {
    append_with(product, d, preimage(runs, {left.lo, left.lo + 1}, budget), parts);
  }
  return parts;
}

// The next three send a source axis of `product` through runs of the inner map, in place: what was
// an index of the inner's domain becomes the value that the inner has there.

// At most one axis, `mover`, is sent through the runs. Any others must not depend on them.
void send_one(Product product, int source_axis, int mover, std::span<const Run> inner,
              Products& out, Budget& budget) {
  const std::int64_t origin = std::exchange(product.origin[source_axis], 0);
  std::vector<Run> runs;
  const Run still{.step = 0};
  for (Run run :
       mover < 0 ? std::span(&still, 1) : std::span<const Run>(product.axes[mover].runs)) {
    run.from += origin;
    for (const Run& inner_run : inner) append_composed(run, inner_run, runs, budget);
  }
  if (mover >= 0) return append_with(std::move(product), mover, std::move(runs), out);
  if (runs.empty()) return;
  product.origin[source_axis] = runs.front().from;
  out.push_back(std::move(product));
}

// `product` reads only the span of `inner`. A mover that advances by whole periods is linear, as
// all are if `inner` does not repeat; one other mover can follow the phase.
void send_many(Product product, int source_axis, const Run& inner, Products& out, Budget& budget) {
  const std::int64_t period = inner.repeats > 1 ? inner.period : 1;
  PerAxis<int> linear;
  PerAxis<int> phased;
  for (const int d : movers_of(product, source_axis)) {
    (common_step(product.axes[d].runs) % period == 0 ? linear : phased).push_back(d);
  }
  if (phased.rank() > 1) {
    const Interval reach = reach_of(product, source_axis);
    const std::int64_t first = (reach.lo - inner.at) / period;
    const std::int64_t last = (reach.hi - 1 - inner.at) / period;
    if (!budget.spend(last - first)) return;
    for (std::int64_t r = first; r <= last; ++r) {
      const Run one = repeat_of(inner, r);
      Products parts;
      append_confined(product, source_axis, one.span(), parts, budget);
      for (Product& part : parts) send_many(std::move(part), source_axis, one, out, budget);
    }
    return;
  }
  const std::size_t first = out.size();
  send_one(std::move(product), source_axis, phased.rank() == 0 ? -1 : phased[0], {&inner, 1}, out,
           budget);
  if (out.size() == first) return;
  for (const int d : linear) {
    rescale(out.back().axes[d].runs, inner.repeats > 1 ? inner.drift : inner.step, period);
    base_axis(out.back(), d);
  }
}

void send(Product product, int source_axis, const std::vector<Run>& inner, Products& out,
          Budget& budget) {
  const PerAxis<int> movers = movers_of(product, source_axis);
  if (movers.rank() < 2) {
    const int mover = movers.rank() == 0 ? -1 : movers[0];
    return send_one(std::move(product), source_axis, mover, inner, out, budget);
  }
  Products parts;
  for (const Run& run : inner) {
    parts.clear();
    append_confined(product, source_axis, run.span(), parts, budget);
    for (Product& part : parts) send_many(std::move(part), source_axis, run, out, budget);
  }
}

// Makes a product whose source axes were all sent through `inner` read inner's source.
void adopt_source(Product& product, const Product& inner) {
  const Index values = std::exchange(product.origin, inner.origin);
  product.source = inner.source;
  product.fill_bits = inner.fill_bits;
  for (int a = 0; a < values.rank(); ++a) {
    if (inner.axes[a].source_axis >= 0) product.origin[inner.axes[a].source_axis] += values[a];
  }
  for (int d = 0; d < std::ssize(product.axes); ++d) {
    int& source_axis = product.axes[d].source_axis;
    if (source_axis < 0) continue;
    source_axis = inner.axes[source_axis].source_axis;
    if (source_axis < 0) base_axis(product, d);
  }
}

bool may_meet(const Box& reach, const Product& inner) {
  for (int a = 0; a < reach.rank(); ++a) {
    const std::vector<Run>& runs = inner.axes[a].runs;
    const auto meets = [&](const Run& run) { return !intersect(run.span(), reach[a]).is_empty(); };
    if (std::none_of(runs.begin(), runs.end(), meets)) return false;
  }
  return true;
}

// The only axis on which two products differ, or -1.
int differing_axis(const Product& a, const Product& b) {
  int found = -1;
  for (int d = 0; d < std::ssize(a.axes); ++d) {
    const MapAxis& axis = a.axes[d];
    if (axis.runs == b.axes[d].runs &&
        (axis.source_axis == b.axes[d].source_axis || !moves(axis))) {
      continue;
    }
    if (found >= 0) return -1;
    found = d;
  }
  return found;
}

// The one source axis along which axis d of both products, and the step between their origins, lie.
std::optional<int> shared_source_axis(const Product& a, const Product& b, int d) {
  std::optional<int> shared;
  const auto agrees = [&](int source_axis) {
    if (!shared) shared = source_axis;
    return shared == source_axis;
  };
  for (const MapAxis* axis : {&a.axes[d], &b.axes[d]}) {
    if (moves(*axis) && !agrees(axis->source_axis)) return std::nullopt;
  }
  for (int k = 0; k < a.origin.rank(); ++k) {
    if (a.origin[k] != b.origin[k] && !agrees(k)) return std::nullopt;
  }
  return shared.value_or(a.axes[d].source_axis);
}

bool absorb(Product& product, const Product& other) {
  constexpr std::size_t max_joined_runs = 64;
  if (product.source != other.source || product.fill_bits != other.fill_bits) return false;
  const int d = differing_axis(product, other);
  if (d < 0 || product.axes[d].runs.size() + other.axes[d].runs.size() > max_joined_runs) {
    return false;
  }
  const std::optional<int> source_axis = shared_source_axis(product, other, d);
  if (!source_axis) return false;
  MapAxis& axis = product.axes[d];
  axis.source_axis = *source_axis;
  const std::int64_t apart =
      *source_axis < 0 ? 0 : other.origin[*source_axis] - product.origin[*source_axis];
  for (Run run : other.axes[d].runs) {
    run.from += apart;
    axis.runs.push_back(run);
  }
  base_axis(product, d);
  return true;
}

}  // namespace

Product based(Product product) {
  for (int d = 0; d < std::ssize(product.axes); ++d) base_axis(product, d);
  return product;
}

void unbase(Product& product) {
  for (MapAxis& axis : product.axes) {
    if (axis.source_axis < 0) continue;
    shift_values(axis.runs, std::exchange(product.origin[axis.source_axis], 0));
    for (Run& run : axis.runs) {
      if (run.count == 1) run.step = 1;
    }
  }
}

bool moves(const MapAxis& axis) {
  return std::any_of(axis.runs.begin(), axis.runs.end(), [](const Run& run) {
    return run.from != 0 || run.step != 0 || run.drift != 0;
  });
}

Interval reach_of(const Product& product, int source_axis) {
  Interval reach{product.origin[source_axis], product.origin[source_axis] + 1};
  for (const MapAxis& axis : product.axes) {
    if (axis.source_axis == source_axis) reach.hi += greatest_value(axis);
  }
  return reach;
}

void append_confined(const Product& product, int source_axis, Interval span, Products& out,
                     Budget& budget) {
  const Interval reach = reach_of(product, source_axis);
  span = intersect(span, reach);
  if (span.is_empty() || !budget.spend(1)) return;
  if (span == reach) return out.push_back(product);

  // Some indices of the major mover are inside whatever the others add. Those that straddle an end
  // of the span are taken one value at a time, which leaves a mover less.
  const int d = major_mover(product, movers_of(product, source_axis), reach.extent() - 1);
  const std::int64_t others = reach.extent() - 1 - greatest_value(product.axes[d]);
  const std::int64_t lo = span.lo - reach.lo;
  const std::int64_t hi = span.hi - reach.lo;
  const Interval inside{lo, std::max(lo, hi - others)};
  const auto append_straddling = [&](Interval values) {
    for (const Product& part : by_value(product, d, values, budget)) {
      append_confined(part, source_axis, span, out, budget);
    }
  };
  append_straddling({lo - others, inside.lo});
  append_with(product, d, preimage(product.axes[d].runs, inside, budget), out);
  append_straddling({inside.hi, hi});
}

void append_through(const Product& outer, const IndexMap& inner, Products& out, Budget& budget) {
  Box reach;
  for (int a = 0; a < inner.domain.rank(); ++a) reach.push_back(reach_of(outer, a));
  Products parts;
  Products next;
  for (const Product& product : inner.products) {
    if (budget.overdrawn() || !may_meet(reach, product)) continue;
    parts.clear();
    parts.push_back(outer);
    for (int a = 0; a < reach.rank(); ++a) {
      next.clear();
      for (Product& part : parts) send(std::move(part), a, product.axes[a].runs, next, budget);
      join_products(next);
      parts.swap(next);
    }
    for (Product& part : parts) {
      adopt_source(part, product);
      out.push_back(std::move(part));
    }
  }
}

void join_products(Products& products) {
  constexpr std::size_t look_back = 12;
  constexpr int max_rounds = max_rank;  // A grid of parts closes up by one axis in each.
  for (int round = 0; round < max_rounds && products.size() > 1; ++round) {
    std::size_t kept = 1;
    for (std::size_t k = 1; k < products.size(); ++k) {
      bool joined = false;
      for (std::size_t back = 1; back <= std::min(kept, look_back) && !joined; ++back) {
        joined = absorb(products[kept - back], products[k]);
      }
      if (!joined) std::swap(products[kept++], products[k]);
    }
    if (kept == products.size()) return;
    products.resize(kept);
  }
}

}  // namespace mullion::detail
