#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

namespace mullion::cli {
namespace {

constexpr int bar_width = 30;

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)), visible_(::isatty(STDERR_FILENO) != 0) {}

void Progress::show(double fraction) {
  if (!visible_) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || watch_.seconds() < next_draw_) return;
  next_draw_ = watch_.seconds() + 0.1;
  drawn_ = true;
  const int percent = fraction > 0 ? static_cast<int>(std::min(fraction, 1.0) * 100) : 0;
  std::string bar(percent * bar_width / 100, '#');
  bar.resize(bar_width, '.');
  std::cerr << '\r' + label_ + " [" + bar + "] " + std::to_string(percent) + '%';
}

void Progress::clear() {
  if (std::exchange(drawn_, false)) {
    std::cerr << '\r' + std::string(label_.size() + bar_width + 8, ' ') + '\r';
  }
}

RunProgress::RunProgress(const Plan& plan, Progress& progress) : progress_(progress) {
  if (!progress.visible()) return;
  for (const StepPlan& step : plan.steps()) tiles_ += step.tiles;
}

void RunProgress::tile_end(int /*step*/, int /*worker*/, std::int64_t /*tile*/) {
  const std::int64_t done = done_.fetch_add(1, std::memory_order_relaxed) + 1;
  if (done % (tiles_ / 1000 + 1) == 0) {
    progress_.show(static_cast<double>(done) / static_cast<double>(tiles_));
  }
}

void RunProgress::loop_progress(int /*step*/, std::int64_t done, std::int64_t count) {
  progress_.show(static_cast<double>(done) / static_cast<double>(count));
}

}  // namespace mullion::cli
