// Checked mode names the mistakes that crash, and those that leave no trace in the results.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cfenv>
#include <csignal>

#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

// Runs a kernel "k" from "x" to "y" in checked mode. It calls `visit(out, in, y, x)` for each
// element.
template <class Visit>
void run_visiting(const Read& read, Visit visit, const KernelOptions& options = {},
                  int threads = 1) {
  const Shape shape = {40, 21};
  const auto loops = [visit](View<int> out, View<const int> in) {
    for (const std::int64_t y : out.box()[0]) {
      for (const std::int64_t x : out.box()[1]) visit(out, in, y, x);
    }
  };
  Graph graph;
  const Value x = graph.input<int>("x", shape);
  graph.output("y",
               apply<int>("k", reads(x, read.window, read.border, read.overread), loops, options));
  run_graph<int>(
      graph, {std::vector<int>(volume(shape), 1)},
      {.schedule = {Strategy::stepwise, {40 / threads, 24}}, .threads = threads, .checked = true});
}

template <class Visit>
::testing::AssertionResult is_accused(std::initializer_list<std::string_view> words,
                                      const Read& read, Visit visit,
                                      const KernelOptions& options = {}, int threads = 1) {
  return throws(ErrorCode::kernel_fault, words,
                [&] { run_visiting(read, visit, options, threads); });
}

// Copies each element, and loads but ignores the one at this offset from it.
auto loading(std::int64_t down, std::int64_t right) {
  return [=](auto& out, auto& in, auto y, auto x) {
    const volatile int* ignored = &in(y + down, x + right);
    out(y, x) = in(y, x) + 0 * *ignored;
  };
}

TEST(CheckedLoads, OnePastTheOverreadIsCaughtThoughItsValueIsIgnored) {
  const Read read = {.overread = {{1, 3}}};
  EXPECT_NO_THROW(run_visiting(read, loading(0, 3)));
  EXPECT_NO_THROW(run_visiting(read, loading(0, -1)));
  for (const Index& at : {Index{0, 4}, Index{0, -2}, Index{1, 0}, Index{-1, 0}}) {
    EXPECT_TRUE(
        is_accused({"k \"y\": loads \"x\" (i32[40, 21]) outside its window and its overread"}, read,
                   loading(at[0], at[1])))
        << at;
  }
}

TEST(CheckedLoads, SoIsOneThatWouldLandInAnotherRowOfTheWindow) {
  const Read rows = {relative({{-1, 1}, {0, 0}}), Border::edge()};
  EXPECT_NO_THROW(run_visiting(rows, loading(-1, 0)));
  EXPECT_TRUE(is_accused({"loads \"x\""}, rows, loading(-1, 1)));
  EXPECT_TRUE(is_accused({"loads \"x\""}, rows, loading(1, -1)));
}

TEST(CheckedIndices, AWrongNumberOfThemNamesTheView) {
  EXPECT_TRUE(is_accused({"k \"y\": gives the wrong number of indices to its view of \"y\" "
                          "(i32[40, 21]), which takes 2"},
                         {}, [](auto& out, auto& in, auto y, auto x) { out(y) = in(y, x); }));
  const auto too_many = [](auto& out, auto& in, auto y, auto x) { out(y, x) = in(y, x, 0); };
  EXPECT_TRUE(is_accused({"number of indices", "view of \"x\""}, {}, too_many));
  EXPECT_TRUE(is_accused({"number of indices", "view of \"x\""}, {}, too_many, {.serial = true}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"k \"y\": the index has rank 1"}, [] {
    run_visiting({}, [](auto& out, auto& in, auto y, auto x) { out(y, x) = in.at({y}); });
  }));
}

// Eight entries, and then address space that cannot be read, as far as any int can reach.
class LoneTable {
 public:
  LoneTable() { mprotect(start_, 1 << 16, PROT_READ); }
  ~LoneTable() { munmap(start_, bytes); }
  const int* entries() const { return static_cast<const int*>(start_); }

 private:
  static constexpr std::size_t bytes = std::size_t{9} << 30;
  void* start_ = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

TEST(CheckedCrashes, ALookupOfAnOverrunsGarbageIsNamedOnAnyThread) {
  const LoneTable table;
  const auto look_up = [&](auto& out, auto& in, auto y, auto x) {
    out(y, x) = table.entries()[in(y, x)];
  };
  EXPECT_NO_THROW(run_visiting({}, look_up));
  for (const int threads : {1, 2}) {
    EXPECT_TRUE(is_accused(
        {"k \"y\": crashes with a segmentation fault", "overrun and overread hold garbage"}, {},
        look_up, {.step = {8}, .cost = 1e4}, threads));
  }
}

TEST(CheckedCrashes, LeaveTheRoundingModeAndTheProgramsHandlerAsTheyWere) {
  const LoneTable table;
  struct sigaction before = {};
  sigaction(SIGSEGV, nullptr, &before);
  std::fesetround(FE_UPWARD);
  EXPECT_TRUE(is_accused({"crashes with"}, {}, [&](auto& out, auto&, auto y, auto x) {
    out(y, x) = table.entries()[1 << 20];
  }));
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  struct sigaction after = {};
  sigaction(SIGSEGV, nullptr, &after);
  EXPECT_EQ(after.sa_handler, before.sa_handler);
}

TEST(CheckedCrashesDeathTest, ASignalThatIsNotTheKernelsFaultGoesToTheProgramsHandler) {
  const auto in_child = [] {
    std::signal(SIGBUS, [](int) { std::_Exit(7); });
    run_visiting({}, [](auto&, auto&, auto, auto) { std::raise(SIGBUS); });
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace mullion::test
