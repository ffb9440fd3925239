#include "benchmarks/harness/workload.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <utility>

#include "mullion/scheduler/measure/roof.h"

namespace mullion::bench {
namespace {

std::size_t bytes_of(const AnyView& view) { return volume(view.box()) * size_of(view.dtype()); }

void seed(const AnyView& view) {
  std::minstd_rand random;
  const std::int64_t count = volume(view.box());
  if (view.dtype() == DType::f32) {
    std::generate_n(View<float>(view).data(), count, [&] { return (random() >> 7) * 0x1p-24f; });
  } else if (view.dtype() == DType::f64) {
    std::generate_n(View<double>(view).data(), count, [&] { return (random() >> 7) * 0x1p-24; });
  } else if (view.dtype() == DType::i64) {
    // Starts. Clamping leaves 1234 on the one axis that has room, and 0 on the others.
    std::fill_n(View<std::int64_t>(view).data(), count, 1234);
  } else {
    std::generate_n(static_cast<std::uint8_t*>(view.mutable_data()), bytes_of(view),
                    [&] { return random() >> 7; });
  }
}

bool agree(const AnyView& found, const AnyView& expected, float tolerance) {
  if (tolerance == 0) return std::memcmp(found.data(), expected.data(), bytes_of(found)) == 0;
  const float* first = View<const float>(found).data();
  return std::equal(first, first + volume(found.box()), View<const float>(expected).data(),
                    [&](float a, float b) { return std::abs(a - b) <= tolerance; });
}

template <class T>
bool nearly_agree_as(const AnyView& found, const AnyView& expected) {
  const std::span ours(static_cast<const T*>(expected.data()), volume(expected.box()));
  double sizes = 0;
  for (const T value : ours) sizes += std::abs(static_cast<double>(value));
  const double tolerance = std::is_integral_v<T> ? 1 : 1e-4 * sizes / ours.size();
  const T* theirs = static_cast<const T*>(found.data());
  std::size_t off = 0;
  for (const T value : ours)
    off += !(std::abs(static_cast<double>(value) - *theirs++) <= tolerance);
  return off <= ours.size() / 10'000;
}

bool nearly_agree(const AnyView& found, const AnyView& expected) {
  if (found.dtype() == DType::f32) return nearly_agree_as<float>(found, expected);
  if (found.dtype() == DType::f64) return nearly_agree_as<double>(found, expected);
  if (found.dtype() == DType::u8) return nearly_agree_as<std::uint8_t>(found, expected);
  if (found.dtype() == DType::u16) return nearly_agree_as<std::uint16_t>(found, expected);
  if (found.dtype() == DType::i16) return nearly_agree_as<std::int16_t>(found, expected);
  return agree(found, expected, 0);
}

}  // namespace

PlanOptions dense_options(int threads, Strategy strategy) {
  return {.schedule = {.strategy = strategy}, .threads = threads, .layout = Layout::dense};
}

Workload::Workload(std::string name, Graph graph, int threads)
    : name_(std::move(name)), graph_(std::move(graph)), threads_(threads) {
  for (const Value& input : graph_.inputs()) seed(inputs_.emplace_back(allocate(input)));
  const Plan automatic = plan();
  const std::vector<std::string> names = automatic.inputs();
  for (const Value& output : graph_.outputs()) {
    const auto donor = std::find(names.begin(), names.end(), automatic.tensor(output).base);
    outputs_.push_back(donor == names.end() ? allocate(output) : inputs_[donor - names.begin()]);
  }
}

AnyView Workload::allocate(const Value& value) {
  return memory_.emplace_back(value.type(), value.shape()).view();
}

void* Workload::spare(std::int64_t bytes) const {
  return memory_.emplace_back(DType::u8, Shape{bytes}).view().mutable_data();
}

Plan Workload::plan(Strategy strategy) const {
  return mullion::plan(graph_, dense_options(threads_, strategy));
}

Variant Workload::runner(const Plan& plan) const {
  return {std::string(name_of(plan.strategy())),
          [executor = std::make_shared<Executor>(plan),
           inputs = std::vector<Binding>(inputs_.begin(), inputs_.end()),
           outputs = std::vector<Binding>(outputs_.begin(), outputs_.end())] {
            executor->run(inputs, outputs);
          }};
}

Variant Workload::roof() const {
  Variants copies;
  for (const detail::Runner& copy : detail::Roof(plan().min_traffic_bytes(), threads_).runners()) {
    copies.push_back({"copy " + std::to_string(copies.size()), [copy] { copy(1); }});
  }
  return fastest(copies);
}

void Workload::run_on_poisoned_outputs(const Variant& variant) const {
  for (const AnyView& output : outputs_) {
    std::memset(output.mutable_data(), 0xFF, bytes_of(output));  // NaN, as a float.
  }
  variant.run();
}

void Workload::check(const Variant& variant, float tolerance) {
  check_with(variant, [&](const AnyView& found, const AnyView& expected) {
    return agree(found, expected, tolerance);
  });
}

void Workload::check_nearly(const Variant& variant) { check_with(variant, nearly_agree); }

void Workload::check_with(const Variant& variant, const Agreement& agrees) {
  if (expected_.empty()) {
    run_on_poisoned_outputs(runner(plan(Strategy::stepwise)));
    for (const AnyView& output : outputs_) expected_.push_back(Tensor::copy_of(output));
  }
  run_on_poisoned_outputs(variant);
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    if (!agrees(outputs_[index], expected_[index].view())) {
      throw std::runtime_error(name_ + ": \"" + variant.name + "\" disagrees with stepwise");
    }
  }
}

}  // namespace mullion::bench
