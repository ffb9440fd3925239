#include "mullion/windows/detail/run_algebra.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "mullion/core/detail/math.h"
#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

// The same function in its simplest form, so that equal functions compare equal.
Run simplest(Run run) {
  if (run.repeats > 1 && run.period == run.count) {
    if (run.count == 1) run.step = run.drift;
    if (run.drift - run.step == (run.count - 1) * run.step) {
      run = {run.at, run.count * run.repeats, run.from, run.step};
    }
  }
  if (run.count == 1) run.step = 0;
  if (run.repeats == 1) run.period = run.drift = 0;
  return run;
}

// The k in [0, count) for which first + k * step lies in `values`.
Interval terms_within(std::int64_t first, std::int64_t step, std::int64_t count, Interval values) {
  if (values.is_empty()) return {};
  if (step == 0) return {0, contains(values, {first, first + 1}) ? count : 0};
  const std::int64_t nearest = step > 0 ? values.lo - first : first - (values.hi - 1);
  const std::int64_t furthest = step > 0 ? values.hi - 1 - first : first - values.lo;
  return intersect(Interval{0, count},
                   {ceil_div(nearest, std::abs(step)), floor_div(furthest, std::abs(step)) + 1});
}

// Elements `part` of every repeat.
Run elements_of(Run run, Interval part) {
  run.at += part.lo;
  run.from += part.lo * run.step;
  run.count = part.extent();
  return simplest(run);
}

Run repeats_of(const Run& run, Interval part) {
  const Run first = repeat_of(run, part.lo);
  return repeated(first, part.extent(), run.period, run.drift);
}

// For a run whose repeats all have the same values.
void append_within(const Run& run, Interval values, std::vector<Run>& out) {
  const Interval part = terms_within(run.from, run.step, run.count, values);
  if (!part.is_empty()) out.push_back(elements_of(run, part));
}

// `outer`'s values all lie in `inner`, which does not repeat.
Run through_line(Run outer, const Run& inner) {
  outer.from = inner.from + (outer.from - inner.at) * inner.step;
  outer.step *= inner.step;
  outer.drift *= inner.step;
  return outer;
}

// One run for each time that `outer` enters a repeat of `inner`. None of them repeats.
void append_unrolled(const Run& outer, const Run& inner, std::vector<Run>& out, Budget& budget) {
  for (std::int64_t r = 0; r < outer.repeats && !budget.overdrawn(); ++r) {
    const Run line = repeat_of(outer, r);
    for (std::int64_t i = 0; i < line.count && budget.spend(1);) {
      const Run met = repeat_of(inner, (line.from + i * line.step - inner.at) / inner.period);
      const Interval cell{met.at, met.at + std::min(inner.period, inner.span().hi - met.at)};
      const Interval part = terms_within(line.from, line.step, line.count, met.span());
      if (!part.is_empty()) out.push_back(through_line(elements_of(line, part), met));
      i = terms_within(line.from, line.step, line.count, cell).hi;
    }
  }
}

// `outer`'s values all lie in the span of `inner`, which repeats. `outer` is a row of units, its
// repeats or else its elements, and after a cycle of them it meets `inner` in the same phase again.
void append_periodic(const Run& outer, const Run& inner, std::vector<Run>& out, Budget& budget) {
  const Run units =
      outer.repeats > 1 ? outer : Run{outer.at, 1, outer.from, 0, outer.count, 1, outer.step};
  const std::int64_t cycle = inner.period / std::gcd(inner.period, units.drift);
  const std::int64_t cycles = units.repeats / cycle;
  const bool long_repeats = values_of(repeat_of(units, 0)).extent() / inner.period > units.repeats;
  if (outer.repeats > 1 && (cycles < 2 || long_repeats)) {
    for (std::int64_t r = 0; r < outer.repeats && budget.spend(1); ++r) {
      append_periodic(repeat_of(outer, r), inner, out, budget);
    }
    return;
  }
  if (cycles < 2) return append_unrolled(outer, inner, out, budget);

  const std::size_t first = out.size();
  append_unrolled(simplest(repeats_of(units, {0, cycle})), inner, out, budget);
  const std::int64_t drift = cycle * units.drift / inner.period * inner.drift;
  for (std::size_t k = first; k < out.size(); ++k) {
    out[k] = repeated(out[k], cycles, cycle * units.period, drift);
  }
  const Interval rest{cycles * cycle, units.repeats};
  if (!rest.is_empty()) append_unrolled(simplest(repeats_of(units, rest)), inner, out, budget);
}

// Makes `run` hold `next` too, if that lies on its line or is its next repeat.
bool extend(Run& run, const Run& next) {
  if (run.repeats == 1 && next.repeats == 1) {
    const std::int64_t step = next.from - (run.from + (run.count - 1) * run.step);
    if (run.at + run.count != next.at || (run.count > 1 && run.step != step) ||
        (next.count > 1 && next.step != step)) {
      return false;
    }
    run = {run.at, run.count + next.count, run.from, step};
    return true;
  }
  const Run last = repeat_of(run, run.repeats - 1);
  const std::int64_t period = next.at - last.at;
  const std::int64_t drift = next.from - last.from;
  const auto fits = [&](const Run& part) {
    return part.repeats == 1 || (part.period == period && part.drift == drift);
  };
  if (run.count != next.count || run.step != next.step || !fits(run) || !fits(next)) return false;
  run = repeated(run, run.repeats + next.repeats, period, drift);
  return true;
}

}  // namespace

Interval values_of(const std::vector<Run>& runs) {
  Interval values;
  for (const Run& run : runs) values = hull(values, values_of(run));
  return values;
}

std::int64_t common_step(const std::vector<Run>& runs) {
  std::int64_t step = 0;
  for (const Run& run : runs) {
    step = std::gcd(std::gcd(step, run.from), std::gcd(run.step, run.drift));
  }
  return step;
}

void rescale(std::vector<Run>& runs, std::int64_t factor, std::int64_t divisor) {
  for (Run& run : runs) {
    for (std::int64_t* term : {&run.from, &run.step, &run.drift}) *term = *term / divisor * factor;
  }
}

void append_preimage(const Run& run, Interval values, std::vector<Run>& out, Budget& budget) {
  values = intersect(values, values_of(run));
  if (values.is_empty()) return;
  if (run.repeats == 1 || run.drift == 0) return append_within(run, values, out);

  const Interval one = values_of(repeat_of(run, 0));
  const std::int64_t width = one.extent() - 1;
  const Interval met = terms_within(one.lo, run.drift, run.repeats, {values.lo - width, values.hi});
  const Interval held =
      terms_within(one.lo, run.drift, run.repeats, {values.lo, values.hi - width});
  if (!budget.spend(met.extent() - held.extent())) return;
  for (std::int64_t r = met.lo; r < met.hi; ++r) {
    if (held.is_empty() || r != held.lo) {
      append_within(repeat_of(run, r), values, out);
    } else {
      out.push_back(repeats_of(run, held));
      r = held.hi - 1;
    }
  }
}

void append_composed(const Run& outer, const Run& inner, std::vector<Run>& out, Budget& budget) {
  if (inner.repeats == 1) {
    const std::size_t first = out.size();
    append_preimage(simplest(outer), inner.span(), out, budget);
    for (std::size_t k = first; k < out.size(); ++k) out[k] = through_line(out[k], inner);
    return;
  }
  std::vector<Run> parts;
  append_preimage(simplest(outer), inner.span(), parts, budget);
  for (const Run& part : parts) append_periodic(part, inner, out, budget);
}

void join_runs(std::vector<Run>& runs) {
  // Repeating runs interleave, so the one that a run continues need not be the last.
  constexpr std::size_t look_back = 4;
  sort_runs(runs);
  std::size_t kept = 0;
  for (const Run& given : runs) {
    const Run run = simplest(given);
    bool joined = false;
    for (std::size_t back = 1; back <= std::min(kept, look_back) && !joined; ++back) {
      joined = extend(runs[kept - back], run);
    }
    if (!joined) runs[kept++] = run;
  }
  runs.resize(kept);
}

}  // namespace mullion::detail
