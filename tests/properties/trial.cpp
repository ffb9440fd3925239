#include "tests/properties/trial.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "tests/properties/search.h"
#include "tests/support/allocations.h"
#include "tests/support/memory.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

// Every tensor, each computed from stored operands.
std::vector<Array> run_stepwise(Program program) {
  program.outputs = tensors_in_use(program);
  for (TensorSpec& spec : program.tensors) spec.options.donate = false;
  const Plan stepwise = plan(
      graph_of(program), {.schedule = {Strategy::stepwise}, .threads = 1, .layout = Layout::dense});
  std::vector<Tensor> memory;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  for (const std::string& name : stepwise.inputs()) {
    const AnyView view = memory.emplace_back(stepwise.allocate(name)).view();
    store(view, source_values(program, tensor_id(name)));
    inputs.emplace_back(view);
  }
  for (const std::string& name : stepwise.outputs()) {
    outputs.emplace_back(memory.emplace_back(stepwise.allocate(name)).view());
  }
  Executor(stepwise).run(inputs, outputs);
  std::vector<Array> arrays(program.tensors.size());
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    arrays[program.outputs[k]] = array_of(outputs[k].view());
  }
  return arrays;
}

Shape random_tile(Random& random, bool large) {
  Shape tile;
  for (int axes = random.pick({1, 2, 2, 2, 3, 4}); axes > 0; --axes) {
    tile.push_back(large ? random.pick({3, 4, 7, 8, 16, 33, 1000})
                         : random.pick({1, 2, 3, 5, 8, 64}));
  }
  return tile;
}

void check_figures(const Plan& chosen) {
  std::int64_t copied = 0;
  for (const CopyPlan& copy : chosen.copies()) {
    if (copy.reason.empty()) broken("the copy to ", copy.tensor, " has no reason");
    copied += copy.bytes;
  }
  if (copied != chosen.bytes_copied()) broken("the copies do not add up to bytes_copied");
  const std::vector<BufferPlan> buffers = chosen.buffers();
  for (const BufferPlan& a : buffers) {
    if (a.offset + a.bytes > chosen.min_workspace_bytes()) broken(a.tensor, " is past the end");
    for (const BufferPlan& b : buffers) {
      const bool together = a.first_wave <= b.last_wave && b.first_wave <= a.last_wave;
      const bool overlap = a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
      if (&a != &b && together && overlap) broken(a.tensor, " shares memory with ", b.tensor);
    }
  }
}

// What a schedule decides of each step, in an order of its own. It cannot name the private
// copy of a pad that the planner gives each reader.
std::string choices_of(const Plan& chosen) {
  std::multiset<std::string> lines;
  for (const StepPlan& step : chosen.steps()) {
    const Storage storage = chosen.tensor(step.outputs.back()).storage;
    if (storage == Storage::none || storage == Storage::scratch) continue;
    std::ostringstream line;
    for (const std::string& output : step.outputs) line << output << ' ';
    line << "tile " << step.tile << " threads " << step.threads << (step.slide ? " slide" : "")
         << (step.streaming ? " streaming" : "") << '\n';
    lines.insert(line.str());
  }
  return std::accumulate(lines.begin(), lines.end(), std::string());
}

class Trial {
 public:
  Trial(const Program& program, const std::vector<Array>& baseline, int number)
      : program_(program),
        baseline_(baseline),
        graph_(graph_of(program)),
        seed_(mix(program.seed, ~number)),
        random_(seed_) {
    for (const Array& array : baseline) large_ = large_ || array.bits.size() > 2000;
    options_.schedule.strategy = all_strategies[number % all_strategies.size()];
    log_ << "\nin trial " << number << ": " << name_of(options_.schedule.strategy);
  }

  void run() {
    try {
      const Plan chosen = choose_plan();
      check_figures(chosen);
      check_schedule(chosen);
      std::optional<GuardedBytes> workspace = choose_workspace(chosen);
      Executor executor = workspace ? Executor(chosen, workspace->bytes()) : Executor(chosen);
      // An executor keeps what it can between runs, so the last moves only the addresses.
      for (const int round : {0, 1, 1}) {
        run_once(chosen, executor, mix(seed_, round));
        if (workspace)
          std::fill_n(workspace->bytes().data(), workspace->bytes().size(), std::byte{0xfe});
      }
    } catch (const std::exception& error) {
      broken(error.what(), log_.str());
    }
  }

 private:
  Plan choose_plan() {
    options_.threads = random_.pick({1, 1, 2, 2, 3, 7});
    options_.checked = !large_ && random_.percent(10);
    options_.codegen = random_.percent(70) ? Codegen::on : Codegen::off;
    if (random_.percent(60))
      options_.schedule.tile = random_tile(random_, large_ || options_.checked);
    if (random_.percent(50)) options_.caches = {random_.pick({1024, 4096}), 8192, 16384};
    log_ << (options_.checked ? ", checked" : "") << ", threads " << options_.threads << ", tile "
         << options_.schedule.tile << ", l1 " << options_.caches.l1;
    choose_layouts();
    options_.allow_staging =
        options_.layout == Layout::dense || !options_.layouts.empty() || random_.percent(85);
    log_ << (options_.allow_staging ? "" : ", no staging");
    const bool edits_groups = random_.percent(50);
    if (random_.percent(15)) request(options_.views, "view");
    if (random_.percent(15)) request(options_.in_place, "in place");
    if (edits_groups && options_.views.empty() && options_.in_place.empty()) edit_groups();
    return plan(graph_, options_);
  }

  void check_schedule(const Plan& chosen) const {
    PlanOptions again = options_;
    again.schedule = chosen.schedule();
    const Plan second = plan(graph_, again);
    if (choices_of(second) != choices_of(chosen)) {
      broken("its own schedule turns this plan:\n", chosen, "into:\n", second);
    }
  }

  void choose_layouts() {
    const auto any_layout = [](Random& random) {
      return random.pick({Layout::rows, Layout::dense, Layout::any});
    };
    options_.layout = any_layout(random_);
    log_ << ", layout " << options_.layout;
    for (const auto& bound : {graph_.inputs(), graph_.outputs()}) {
      for (const Value& value : bound) {
        Random own(mix(seed_, tensor_id(value.name()) + 100));
        if (!own.percent(15)) continue;
        const Layout layout = options_.layouts[value.name()] = any_layout(own);
        log_ << " (" << value.name() << " " << layout << ")";
      }
    }
  }

  // Asks something of an output, unless the planner refuses it.
  void request(std::vector<std::string>& names, const char* what) {
    names = {tensor_name(random_.pick(program_.outputs))};
    try {
      plan(graph_, options_);
      log_ << ", " << what << " " << names[0];
    } catch (const Error&) {
      names.clear();
    }
  }

  void edit_groups() {
    options_.schedule.groups = plan(graph_, options_).schedule().groups;
    auto& groups = options_.schedule.groups;
    if (!program_.ops.empty() && random_.percent(30)) {
      const std::string name = tensor_name(random_.pick(program_.ops).out[0]);
      std::erase_if(groups, [&](const GroupSchedule& group) { return group.tensor == name; });
      groups.push_back({name});
    }
    for (GroupSchedule& group : groups) {
      Random own(mix(seed_, std::hash<std::string>()(group.tensor)));
      if (own.percent(50)) group.tile = random_tile(own, large_ || options_.checked);
      group.slide = own.percent(60);
      group.streaming = own.percent(40);
      group.threads = own.below(4);
      log_ << "\n  group " << group.tensor << " tile " << group.tile << " threads " << group.threads
           << (*group.slide ? " slide" : "") << (*group.streaming ? " streaming" : "");
    }
  }

  std::optional<GuardedBytes> choose_workspace(const Plan& chosen) {
    if (random_.percent(40)) return std::nullopt;
    const bool least = random_.percent(50);
    log_ << "\n  in the caller's " << (least ? "least" : "full") << " workspace";
    const std::int64_t bytes = least ? chosen.min_workspace_bytes() : chosen.workspace_bytes();
    return GuardedBytes(
        bytes, bytes % 64 == 0 ? GuardedBytes::Against::end : GuardedBytes::Against::start);
  }

  Layout layout_of(const std::string& name) const {
    return options_.layouts.contains(name) ? options_.layouts.at(name) : options_.layout;
  }

  CallerMemory memory_for(const Plan& chosen, const std::string& name, std::uint64_t seed) {
    Random own(mix(seed, tensor_id(name)));
    CallerMemory memory = options_.allow_staging ? random_memory(chosen, name, layout_of(name), own)
                                                 : CallerMemory(chosen.allocate(name), true);
    log_ << "\n    " << name << ": " << memory.description();
    return memory;
  }

  // Whether the output may be bound to the memory of the donated input that it takes over.
  bool may_share(const Plan& chosen, const TensorPlan& output) const {
    if (output.storage != Storage::output || output.base.empty()) return false;
    if (!options_.allow_staging) return false;  // The input may lack the output's padding.
    const TensorPlan input = chosen.tensor(output.base);
    return input.type == output.type && input.shape == output.shape &&
           layout_of(input.name) == layout_of(output.name);
  }

  void run_once(const Plan& chosen, Executor& executor, std::uint64_t seed) {
    log_ << "\n  run on";
    std::map<std::string, CallerMemory> memory;
    std::vector<Binding> inputs;
    std::vector<Binding> outputs;
    for (const std::string& name : chosen.inputs()) {
      CallerMemory& own = memory.emplace(name, memory_for(chosen, name, seed)).first->second;
      store(own.view(), source_values(program_, tensor_id(name), seed));
      inputs.push_back(own.bind(program_.tensors[tensor_id(name)].options.donate));
    }
    for (const std::string& name : chosen.outputs()) {
      const TensorPlan output = chosen.tensor(name);
      const bool shares = may_share(chosen, output) && seed % 3 != 0;
      if (shares) log_ << "\n    " << name << ": the memory of " << output.base;
      if (!shares) memory.emplace("output " + name, memory_for(chosen, name, ~seed));
      outputs.push_back(memory.at(shares ? output.base : "output " + name).bind(true));
    }
    Observer idle;  // An observed run takes another path.
    const std::int64_t allocations = allocations_made_here();
    executor.run(inputs, outputs, {.observer = mix(seed, 1) % 8 == 0 ? &idle : nullptr});
    // TBB allocates whenever it starts another thread.
    if (options_.threads == 1 && !options_.checked && allocations_made_here() != allocations) {
      broken("the run allocated");
    }
    for (auto& [name, own] : memory) {
      if (!own.untouched()) broken("a stray write in or around ", name);
    }
    auto output = outputs.begin();
    for (const std::string& name : chosen.outputs()) compare(chosen, name, (output++)->view());
    for (const std::string& name : options_.views) {
      if (volume(chosen.tensor(name).shape) == 0) continue;
      std::string base = name;
      while (!memory.contains(base)) base = chosen.tensor(base).base;
      compare(chosen, name, chosen.view(name, memory.at(base).view()));
    }
    for (auto& [name, own] : memory)
      store(own.view(), Array(own.view().type(), own.view().shape()));
    spent_ = std::move(memory);
  }

  void compare(const Plan& chosen, const std::string& name, const AnyView& view) const {
    expect_box_of(chosen, name, baseline_[tensor_id(name)], view);
  }

  const Program& program_;
  const std::vector<Array>& baseline_;
  Graph graph_;
  std::uint64_t seed_;
  Random random_;
  bool large_ = false;  // Too large for checked mode or the smallest tiles.
  PlanOptions options_;
  std::map<std::string, CallerMemory> spent_;  // Kept, so that the next run gets other addresses.
  std::ostringstream log_;
};

}  // namespace

std::vector<Array> checked_baseline(const Program& with_loops) {
  const Program program = unrolled(with_loops);
  std::vector<Array> arrays = run_stepwise(program);
  const auto adopt = [&](int id, const Array& expected) {
    const std::string wrong = mismatch(expected, arrays[id]);
    if (!wrong.empty()) broken(tensor_name(id), " differs from the reference: ", wrong);
    arrays[id].valid = expected.valid;
  };
  for (const int id : program.sources) adopt(id, source_values(program, id));
  for (const Application& applied : program.ops) {
    Operands operands;
    for (const int id : applied.in) operands.push_back(&arrays[id]);
    const std::vector<Array> results = evaluate(applied.op, operands);
    const bool moves_computed = std::any_of(operands.begin(), operands.end(),
                                            [](const Array* x) { return !x->slack.empty(); });
    for (std::size_t k = 0; k < results.size(); ++k) {
      adopt(applied.out.at(k), results[k]);
      if (results[k].slack.empty() && !moves_computed) continue;
      arrays[applied.out[k]].slack.resize(results[k].bits.size());  // Only the NaNs may differ.
    }
  }
  return arrays;
}

void run_trial(const Program& program, const std::vector<Array>& baseline, int trial) {
  Trial(program, baseline, trial).run();
}

void expect_box_of(const Plan& plan, const std::string& name, Array expected,
                   const AnyView& found) {
  if (const Region valid = plan.valid(name); !valid.is_exact()) expected.valid = flags_of(valid);
  Array all = expected;
  for_each_index(found.box(), [&](const Index& index) {
    all.bits[flat_index(all.shape, index)] = load(found, index);
  });
  const std::string wrong = mismatch(expected, all);
  if (!wrong.empty()) broken(found.box(), " of ", name, " differs from the stepwise run: ", wrong);
}

Flags flags_of(const Region& region) {
  Flags flags(volume(region.shape()));
  for (const Box& box : region.boxes()) {
    for_each_index(box, [&](const Index& index) {
      if (flags.at(flat_index(region.shape(), index))++) broken("boxes overlap in ", region);
    });
  }
  return flags;
}

}  // namespace mullion::test
