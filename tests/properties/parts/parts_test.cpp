// Random graphs, cut into random boxes and streams, give the bits of a whole run.
#include "mullion/scheduler/parts.h"

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "mullion/core/detail/walk.h"
#include "tests/properties/search.h"
#include "tests/properties/trial.h"
#include "tests/support/memory.h"
#include "tests/support/run.h"
#include "tests/support/watched_ends.h"

namespace mullion::test {
namespace {

class Cutting {
 public:
  Cutting(const Program& program, const std::vector<Array>& baseline, int number)
      : baseline_(baseline),
        random_(mix(program.seed, 1000 + number)),
        plan_(choose_plan(program)) {
    for (const std::string& name : plan_.inputs()) {
      const Array values = source_values(program, tensor_id(name));
      store(inputs_.emplace(name, Tensor(values.type, values.shape)).first->second.view(), values);
    }
  }

  // One executor serves several boxes, each from just what it requires.
  void run_boxes() {
    PartExecutor executor(plan_);
    for (int round = 0; round < 4; ++round) {
      const std::map<std::string, Box> boxes = choose_boxes(90);
      std::deque<CallerMemory> memory;
      std::vector<Binding> inputs;
      std::vector<Binding> outputs;
      outputs.reserve(boxes.size());
      for (const auto& [name, required] : plan_.required(boxes)) {
        for (const Box& box : required) bind_input(name, box, memory, inputs);
      }
      for (const auto& [name, box] : boxes) {
        outputs.emplace_back(name, guarded(plan_.tensor(name).type, box, memory));
      }
      executor.run(inputs, outputs);
      for (const Binding& output : outputs) {
        compare(output.name(), output.view().box(), output.view());
      }
    }
  }

  // With ever less memory, until it is refused.
  void run_streams() {
    const std::int64_t most = stream_within(1 << 30);
    for (std::int64_t memory = most - 1; memory > 0;) {
      try {
        memory = stream_within(memory) * random_.between(40, 95) / 100;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::limit) throw;
        return;
      }
    }
  }

 private:
  Plan choose_plan(const Program& program) {
    PlanOptions options{
        .schedule = {random_.percent(50) ? Strategy::automatic : all_strategies[random_.below(4)]},
        .threads = random_.pick({1, 2, 3})};
    options.target = host_target();
    if (random_.percent(50)) options.target->costs.wake = 1;
    if (random_.percent(50)) options.caches = {1024, 8192, 16384};
    if (random_.percent(50))
      options.schedule.tile = {random_.pick({2, 3, 8}), random_.pick({3, 8, 33})};
    options.codegen = random_.percent(70) ? Codegen::on : Codegen::off;
    return plan(graph_of(program), options);
  }

  std::map<std::string, Box> choose_boxes(int percent) {
    std::map<std::string, Box> boxes;
    for (const std::string& name : plan_.outputs()) {
      Box box = box_of(plan_.tensor(name).shape);
      for (Interval& span : box) {
        if (span.is_empty() || random_.percent(25)) continue;
        const std::int64_t lo = random_.percent(30) ? 0 : random_.between(0, span.hi - 1);
        span = {lo, random_.percent(25) ? span.hi : random_.between(lo + 1, span.hi)};
      }
      if (random_.percent(percent)) boxes[name] = box;
    }
    return boxes;
  }

  AnyView guarded(const Type& type, const Box& box, std::deque<CallerMemory>& memory) {
    Index strides = dense_strides(shape_of(box));
    if (!is_empty(box) && random_.percent(15)) {
      for (std::int64_t& stride : strides) stride *= 2;
    }
    const auto against = random_.pick({GuardedBytes::Against::start, GuardedBytes::Against::end});
    return memory.emplace_back(type, shape_of(box), against, strides)
        .view()
        .placed_at(detail::corner_of(box));
  }

  // Now and then in two halves.
  void bind_input(const std::string& name, Box box, std::deque<CallerMemory>& memory,
                  std::vector<Binding>& inputs) {
    if (box.rank() > 0 && box[0].extent() > 1 && random_.percent(10)) {
      Box first = box;
      first[0].hi = box[0].lo += box[0].extent() / 2;
      bind_input(name, first, memory, inputs);
    }
    const AnyView view = guarded(inputs_.at(name).type(), box, memory);
    copy(view, inputs_.at(name).view().crop(box));
    inputs.emplace_back(name, view.read_only());
  }

  EndHabits choose_habits(int rank) {
    EndHabits habits{.forwards = random_.percent(50)};
    for (int axis = random_.percent(30) ? 0 : rank; axis < rank; ++axis) {
      habits.block.push_back(random_.pick({0, 1, 2, 5}));
    }
    return habits;
  }

  // Returns the memory that it took.
  std::int64_t stream_within(std::int64_t memory) {
    const StreamOptions options{.memory = memory, .boxes = choose_boxes(20)};
    std::deque<WatchedSource> readers;
    std::map<std::string, WatchedSink> writers;
    std::map<std::string, Tensor> results;
    Sources sources;
    Sinks sinks;
    for (auto& [name, tensor] : inputs_) {
      sources[name] = &readers.emplace_back(tensor.view(), choose_habits(tensor.shape().rank()));
    }
    const auto box_for = [&](const std::string& name) {
      return options.boxes.contains(name) ? options.boxes.at(name)
                                          : box_of(plan_.tensor(name).shape);
    };
    for (const std::string& name : plan_.outputs()) {
      const AnyView view =
          (results[name] = Tensor(plan_.tensor(name).type, shape_of(box_for(name)))).view();
      sinks[name] = &writers.try_emplace(name, view, choose_habits(view.rank())).first->second;
    }
    const StreamReport report = stream(plan_, sources, sinks, options);
    if (report.memory_bytes > memory) broken("the stream took more than its budget");
    for (auto& [name, tensor] : results) {
      if (writers.at(name).elements() != volume(tensor.shape()))
        broken(name, " was not written exactly once");
      compare(name, box_for(name), tensor.view());
    }
    return report.memory_bytes;
  }

  void compare(const std::string& name, const Box& box, const AnyView& found) const {
    expect_box_of(plan_, name, baseline_[tensor_id(name)], found.placed_at(detail::corner_of(box)));
  }

  const std::vector<Array>& baseline_;
  Random random_;
  Plan plan_;
  std::map<std::string, Tensor> inputs_;
};

TEST(RandomGraphs, GiveTheSameBitsInAnyBoxFromWhatItRequires) {
  search(500, [](const Program& program) {
    const std::vector<Array> baseline = checked_baseline(program);
    for (int trial = 0; trial < 3; ++trial) Cutting(program, baseline, trial).run_boxes();
  });
}

TEST(RandomLoops, GiveTheSameBitsInAnyBoxOrStream) {
  const auto property = [](const Program& program) {
    const std::vector<Array> baseline = checked_baseline(program);
    Cutting(program, baseline, 0).run_boxes();
    Cutting(program, baseline, 1).run_streams();
  };
  search(60, property, random_loop_program);
}

TEST(RandomGraphs, GiveTheSameBitsInAnyStream) {
  search(400, [](const Program& program) {
    const std::vector<Array> baseline = checked_baseline(program);
    for (int trial = 0; trial < 2; ++trial) Cutting(program, baseline, trial).run_streams();
  });
}

}  // namespace
}  // namespace mullion::test
