#include "mullion/scheduler/stream.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <functional>

#include "tests/scheduler/float_run.h"
#include "tests/support/errors.h"
#include "tests/support/watched_ends.h"

namespace mullion::test {
namespace {

using Pipeline = std::function<std::vector<Value>(const Value&)>;

constexpr std::int64_t little_memory = 256 << 10;
const EndHabits forwards{.forwards = true};
const EndHabits open_end{.open = true};

Value blurred(const Value& x, const Border& border = Border::reflect()) {
  return stencil(x, {3, 3}, {1, 2, 1, 2, 4, 2, 1, 2, 1}, border);
}

// A pipeline of one input, beside what a whole run of it gives.
class Streamed {
 public:
  Streamed(const Shape& shape, Pipeline pipeline, const EndHabits& from = forwards,
           const EndHabits& to = forwards)
      : shape_(shape),
        pipeline_(std::move(pipeline)),
        plan_(plan_for(shape[0])),
        run_(plan_),
        source_(run_.bound_inputs[0].view(), from) {
    for (const Binding& output : run_.bound_outputs) {
      const std::string name = "y" + std::to_string(sinks_.size());
      sinks_[name] =
          &writers_.emplace_back(output.view(), output.view().rank() > 0 ? to : forwards);
    }
  }

  StreamReport run(const StreamOptions& options = {.memory = little_memory}) {
    const Sources sources = {{"x", &source_}};
    const StreamReport report =
        source_.format().shape[0] == open_extent
            ? stream([&](std::int64_t rows) { return plan_for(rows); }, sources, sinks_, options)
            : stream(plan_, sources, sinks_, options);
    EXPECT_LE(report.memory_bytes, options.memory);
    EXPECT_TRUE(run_.outputs == outputs_of(plan_));
    return report;
  }

  const WatchedSource& source() const { return source_; }

 private:
  Plan plan_for(std::int64_t rows) const {
    Shape shape = shape_;
    shape[0] = rows;
    Graph graph;
    int count = 0;
    for (const Value& output : pipeline_(graph.input("x", DType::f32, shape))) {
      graph.output("y" + std::to_string(count++), output);
    }
    return plan(graph, {.threads = 2, .caches = {8 << 10, 32 << 10, 1 << 20}});
  }

  Shape shape_;
  Pipeline pipeline_;
  Plan plan_;
  FloatRun run_;
  WatchedSource source_;
  std::deque<WatchedSink> writers_;
  Sinks sinks_;
};

std::vector<Value> blur_twice(const Value& x) { return {blurred(blurred(x))}; }
std::vector<Value> transposed(const Value& x) { return {transpose(x, {1, 0})}; }
std::vector<Value> centred(const Value& x) { return {x - reduce(x, Reduction::mean, {0, 1})}; }

TEST(Streams, ReadEachRowOnce) {
  for (const EndHabits& from : {forwards, EndHabits{}, EndHabits{.block = {8, 0}}}) {
    Streamed streamed({2000, 300}, blur_twice, from);
    const StreamReport report = streamed.run();
    EXPECT_GT(report.parts, 8);
    EXPECT_EQ(report.passes, 1);
    EXPECT_EQ(streamed.source().elements(), 2000 * 300);
  }
}

TEST(Streams, CarryAReductionAlongWithAnImage) {
  Streamed streamed({2000, 300}, [](const Value& x) -> std::vector<Value> {
    return {blurred(x), reduce(blurred(x), Reduction::sum, {0, 1})};
  });
  EXPECT_EQ(streamed.run().spilled_bytes, 0);
}

TEST(Streams, ReadASourceTwiceRatherThanSpillIt) {
  Streamed streamed({2000, 300}, centred, {});
  EXPECT_EQ(streamed.run().spilled_bytes, 0);
  EXPECT_EQ(streamed.source().elements(), 2 * 2000 * 300);
}

TEST(Streams, SpillWhatCannotGoForwards) {
  const Pipeline flipped = [](const Value& x) {
    return std::vector{slice(x, {{{}, {}, -1}}, {0})};
  };
  const Pipeline periodic = [](const Value& x) { return std::vector{blurred(x, Border::wrap())}; };
  for (const Pipeline& pipeline : {Pipeline(transposed), Pipeline(centred), flipped, periodic}) {
    EXPECT_EQ(Streamed({700, 600}, pipeline).run().spilled_bytes, 700 * 600 * 4);
  }
}

TEST(Streams, SpillAResultThatIsMadeInColumns) {
  const Pipeline summed = [](const Value& x) { return std::vector{scan(x, 0)}; };
  EXPECT_EQ(Streamed({300, 1600}, summed, {}).run({.memory = 1 << 20}).spilled_bytes,
            300 * 1600 * 4);
}

TEST(Streams, SpillBetweenAScanDownAndAScanAcross) {
  const Pipeline integral = [](const Value& x) { return std::vector{scan(scan(x, 0), 1)}; };
  EXPECT_EQ(Streamed({600, 1600}, integral, {}).run({.memory = 1 << 20}).passes, 2);
}

TEST(Streams, RefuseAtOnceWithTheOpAndTheMemoryThatItNeeds) {
  Streamed streamed({700, 600}, [](const Value& x) { return transposed(blurred(x)); });
  EXPECT_TRUE(throws(ErrorCode::limit, {"transpose \"y0\"", "1.6 MiB", "256.0 KiB"},
                     [&] { streamed.run({.memory = little_memory, .allow_spilling = false}); }));
  EXPECT_TRUE(throws(ErrorCode::io, {"/no/such/folder"}, [&] {
    streamed.run({.memory = little_memory, .spill_folder = "/no/such/folder"});
  }));
  EXPECT_EQ(streamed.source().elements(), 0);
}

TEST(Streams, TakeNoMoreMemoryForTenTimesTheRows) {
  const StreamOptions options{.memory = little_memory, .allow_spilling = false};
  EXPECT_EQ(Streamed({20000, 100}, blur_twice).run(options).passes, 1);
}

TEST(Streams, ReportProgressAndStop) {
  std::vector<double> shares;
  const auto note = [&](double share) { shares.push_back(share); };
  Streamed({700, 600}, centred).run({.memory = little_memory, .progress = note});
  EXPECT_GT(shares.size(), 8);
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
  EXPECT_EQ(shares.back(), 1);

  std::stop_source stop;
  Streamed streamed({2000, 300}, blur_twice);
  EXPECT_TRUE(throws(ErrorCode::cancelled, {}, [&] {
    streamed.run({.memory = little_memory,
                  .progress = [&](double) { stop.request_stop(); },
                  .stop = stop.get_token()});
  }));
  EXPECT_LT(streamed.source().position(), 2000);
}

TEST(Streams, PassOnWhatASinkThrows) {
  struct Full final : Sink {
    StreamFormat format() const override { return {DType::f32, {1000, 1000}}; }
    void write(const AnyView& /*from*/) override { throw std::length_error("full"); }
  } sink;
  Graph graph;
  graph.output("y", blurred(graph.input("x", DType::f32, {1000, 1000})));
  const Floats values(1000 * 1000);
  ViewSource source(View<const float>(values.data(), {1000, 1000}));
  EXPECT_THROW(stream(plan(graph), {{"x", &source}}, {{"y", &sink}}), std::length_error);
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"x\"", "no source"}, [&] {
    stream(plan(graph), {}, {{"y", &sink}});
  }));
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"y\"", "f32[5, 5]", "f32[1000, 1000]"}, [&] {
    stream(plan(graph), {{"x", &source}}, {{"y", &sink}}, {.boxes = {{"y", {{0, 5}, {0, 5}}}}});
  }));
}

TEST(OpenStreams, GiveTheBitsOfAWholeRunWhereverTheyEnd) {
  const std::vector<Pipeline> pipelines = {
      blur_twice,
      [](const Value& x) -> std::vector<Value> {
        const Value cropped = blurred(slice(x, {{5, -40}}, {0}));
        return {pad(cropped, {{300, 200}}, {.axes = {0}}),
                pool(x, Reduction::max, {5, 1}, Border::edge(), {.strides = {3, 1}})};
      },
      [](const Value& x) -> std::vector<Value> {
        return {reduce(frame(x, 32, 10, 0), Reduction::max, {-1})};
      }};
  for (const Pipeline& pipeline : pipelines) {
    for (const std::int64_t rows : {46, 200, 1000, 1001, 3333}) {
      Streamed streamed({rows, 40}, pipeline, {.open = true, .block = {50, 0}}, open_end);
      EXPECT_EQ(streamed.run({.memory = 1 << 20, .allow_spilling = false}).passes, 1);
    }
  }
}

TEST(OpenStreams, HoldBackWhatAFadeOrAnEchoAtTheEndWillChange) {
  const Pipeline faded = [](const Value& x) {
    const Value ramp = slice(x, {{0, 100}}, {0}) * 0 + 0.5;
    return std::vector{x * pad(ramp, {{x.shape()[0] - 100, 0}}, {{0}, Border::constant(1)})};
  };
  const Pipeline echoed = [](const Value& x) {
    return std::vector{concat({x, slice(x, {{-100}}, {0})}, 0)};
  };
  const Pipeline head = [](const Value& x) { return std::vector{slice(x, {{0, 100}}, {0})}; };
  const Pipeline tail = [](const Value& x) { return std::vector{slice(x, {{-100}}, {0})}; };
  const Pipeline twice = [](const Value& x) { return std::vector{concat({x, x}, 0)}; };
  const Pipeline padded_late = [](const Value& x) {
    const Value gap = pad(slice(x, {{0, -300}}, {0}), {{0, 200}}, {.axes = {0}});
    return std::vector{concat({gap, slice(x, {{-100}}, {0})}, 0)};
  };
  const auto spills = [](const Pipeline& pipeline) {
    Streamed streamed({5003, 2}, pipeline, {.open = true, .block = {64, 0}}, open_end);
    return streamed.run().spilled_bytes > 0;
  };
  for (const Pipeline& pipeline : {echoed, padded_late}) EXPECT_FALSE(spills(pipeline));
  for (const Pipeline& pipeline : {faded, head, tail, twice}) EXPECT_TRUE(spills(pipeline));
}

TEST(OpenStreams, SayIfTheTruePlanContradictsWhatTheyWrote) {
  const Pipeline fickle = [](const Value& x) {
    return std::vector{slice(x, {{x.shape()[0] == 5000 ? 1 : 0}}, {0})};
  };
  Streamed streamed({5000, 100}, fickle, open_end, open_end);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"extent of 5000"}, [&] { streamed.run(); }));
}

TEST(OpenStreams, OutlastTheirFirstPlan) {
  const Pipeline smoothed = [](const Value& x) {
    return std::vector{stencil(x, {3}, {1, 2, 1}, Border::reflect())};
  };
  EXPECT_EQ(Streamed({2000000}, smoothed, open_end, open_end).run().spilled_bytes, 0);
}

TEST(OpenStreams, SpillWhenResultsDependOnTheEnd) {
  const Pipeline halved = [](const Value& x) {
    return std::vector{resize(x, {x.shape()[0] / 2, 300}, Interpolation::linear)};
  };
  const Pipeline second_half = [](const Value& x) {
    return std::vector{slice(x, {{x.shape()[0] / 2}}, {0})};
  };
  for (const Pipeline& pipeline : {Pipeline(centred), halved, second_half}) {
    EXPECT_EQ(Streamed({701, 300}, pipeline, open_end, open_end).run().spilled_bytes,
              701 * 300 * 4);
  }
  Streamed refused({701, 300}, centred, open_end, open_end);
  EXPECT_TRUE(throws(ErrorCode::limit, {"reduce", "known end"},
                     [&] { refused.run({.allow_spilling = false}); }));
}

}  // namespace
}  // namespace mullion::test
