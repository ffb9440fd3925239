#include "mullion/scheduler/streams/choose_parts.h"

#include <algorithm>
#include <optional>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t most_parts = std::int64_t{1} << 24;
constexpr int most_idle_doublings = 3;
constexpr int most_searches = 6;
constexpr double first_touch_ns = 0.25;  // Of a byte of memory.

double elapsed_ns(const PassPlan& plan, const Target& target) {
  const PassSurvey& survey = plan.survey;
  const double parts = real(volume(plan.pass.counts));
  const double threads = plan.threads;
  const double in_turn = survey.compute_ns / threads + survey.transfer_ns;
  // Reading and writing each take one thread, and nothing overlaps the first and the last.
  const double overlapped =
      std::max(survey.work_ns() / threads, survey.transfer_ns / 2) + in_turn / parts;
  const double passed = real(survey.buffer_bytes()) + real(survey.memory.patch_bytes);
  const double uncached = std::max(real(plan.bytes) - real(target.caches.l3) / 2, 0.0) /
                          std::max(real(plan.bytes), 1.0);
  return (plan.depth > 1 ? overlapped : in_turn) + real(plan.bytes) * first_touch_ns +
         uncached * passed * parts * target.costs.memory_byte;
}

bool is_better(const PassPlan& a, const PassPlan& b) {
  if (a.fits != b.fits) return a.fits;
  return a.fits ? a.ns < b.ns : a.bytes < b.bytes;
}

class PartChooser {
 public:
  PartChooser(const PlanData& plan, PartTracer& tracer, std::int64_t memory)
      : plan_(plan), tracer_(tracer), memory_(memory) {}

  // The search goes by a few parts. Where another is larger, it starts again with that one too.
  PassPlan choose(const StreamPass& whole) {
    for (int round = 1;; ++round) {
      PassPlan guess = search(whole);
      if (guess.bytes > memory_) return guess;
      PassPlan sure = priced(guess.pass, survey_all(plan_, tracer_, guess.pass));
      if (sure.fits || round == most_searches) return sure;
      large_parts_.emplace_back(index_at(sure.survey.largest_part, sure.pass.counts),
                                sure.pass.counts);
      margin_ = std::max(margin_, real(sure.bytes) / real(guess.bytes) * (round > 2));
    }
  }

 private:
  PassPlan priced(StreamPass pass, PassSurvey survey, double margin = 1) const {
    const int all = plan_.target.threads;
    PassPlan plan{std::move(pass), std::move(survey)};
    const auto price = [&](int threads, int depth) {
      plan.threads = threads;
      plan.depth = depth;
      plan.bytes = checked_add(checked_mul(depth, plan.survey.buffer_bytes()),
                               plan.survey.memory.on(threads));
      plan.fits = real(plan.bytes) * margin <= real(memory_);
      plan.ns = elapsed_ns(plan, plan_.target);
      return plan.fits;
    };
    int threads = all;
    while (!price(threads, 1) && threads > 1) threads /= 2;
    if (!plan.fits || threads == 1) return plan;
    const double in_turn = plan.ns;
    if (plan.survey.buffer_bytes() > memory_ / 3 || !price(threads, 3) || plan.ns > in_turn) {
      price(threads, 1);
    }
    return plan;
  }

  PassPlan estimate(StreamPass pass) {
    std::vector<std::int64_t> others;
    for (auto [index, counts] : large_parts_) {
      for (int axis = 0; axis < index.rank(); ++axis) {
        index[axis] = (2 * index[axis] + 1) * pass.counts[axis] / (2 * counts[axis]);
      }
      others.push_back(position_of(index, pass.counts));
    }
    PassSurvey survey = survey_some(plan_, tracer_, pass, std::move(others));
    return priced(std::move(pass), std::move(survey), margin_);
  }

  static double size_of_parts(const PassPlan& plan) {
    return real(plan.survey.buffer_bytes()) + real(plan.survey.memory.patch_bytes) + 1;
  }

  std::optional<PassPlan> doubled(const PassPlan& from) {
    const auto score = [&](const PassPlan& plan) {
      return from.fits ? plan.ns : plan.survey.work_ns() * size_of_parts(plan);
    };
    std::optional<PassPlan> best;
    for (int axis = 0; axis < from.pass.counts.rank(); ++axis) {
      StreamPass pass = from.pass;
      pass.counts[axis] = std::min(2 * pass.counts[axis], most_stretches(pass, axis));
      if (pass.counts == from.pass.counts || volume(pass.counts) > most_parts) continue;
      PassPlan next = estimate(std::move(pass));
      if (!best || score(next) < score(*best)) best = std::move(next);
    }
    return best;
  }

  PassPlan search(const StreamPass& whole) {
    PassPlan best = estimate(whole);
    std::optional<PassPlan> current = best;
    for (int idle = 0; idle < most_idle_doublings;) {
      const double size = size_of_parts(*current);
      if (!(current = doubled(*current))) break;
      const bool gains =
          best.fits ? is_better(*current, best) : size_of_parts(*current) < 0.95 * size;
      idle = gains ? 0 : idle + 1;
      if (is_better(*current, best)) best = *current;
    }
    return best;
  }

  const PlanData& plan_;
  PartTracer& tracer_;
  std::int64_t memory_;
  std::vector<std::pair<Index, Shape>> large_parts_;  // Each with the counts that it was among.
  double margin_ = 1;  // How many times larger than the estimates some part has been.
};

}  // namespace

PassPlan choose_parts(const PlanData& plan, PartTracer& tracer, StreamPass pass,
                      std::int64_t memory) {
  int rank = 0;
  for (const Channel& write : pass.writes) rank = std::max(rank, write.box.rank());
  pass.counts = Shape::filled(rank, 1);
  return PartChooser(plan, tracer, memory).choose(pass);
}

}  // namespace mullion::detail
