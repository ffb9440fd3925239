// Groups run depth first, so that a result is used soon after it is made and few are alive at once.
// Those too small to fill the threads wait for each other, and run side by side in one wave.
#include <algorithm>
#include <map>

#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

constexpr std::size_t max_wave_groups = 64;

void merge_sibling_copies(Program& program) {
  // Stepwise merges only the outputs of one op, which have one name and follow each other.
  const bool any_op = program.at_least(Strategy::aliased);
  std::map<std::vector<int>, Group*> by_sources;
  for (Group& group : program.groups) {
    if (group.kind != Group::Kind::copy) continue;
    const Node& node = program.node(group.nodes[0]);
    if (node.inputs.empty()) continue;
    const auto [entry, is_new] = by_sources.try_emplace(node.inputs, &group);
    if (is_new) continue;
    Group& first = *entry->second;
    const int last = first.nodes.back();
    if (!any_op && (last + 1 != group.nodes[0] || program.node(last).op != node.op)) {
      entry->second = &group;
      continue;
    }
    first.nodes.push_back(std::exchange(group.nodes, {})[0]);
    first.bytes += group.bytes;
    first.ns = traffic_ns(first.bytes, program.plan.target);
  }
  std::erase_if(program.groups, [](const Group& group) { return group.nodes.empty(); });
}

int threads_of(const Program& program, const Group& group) {
  for (const int node : group.nodes) {
    const Compute* compute = kernel_of(program.node(node));
    if (compute != nullptr && compute->kernel.options.serial) return 1;
  }
  const Target& target = program.plan.target;
  if (group.kind == Group::Kind::loop) return target.threads;  // So it shares no wave.
  const GroupSchedule& choice = choice_for(program, group);
  if (choice.threads > 0) return std::min(choice.threads, target.threads);
  const bool tiled_by_hand = choice.tile.rank() > 0 || program.options.schedule.tile.rank() > 0;
  const bool single = group.kind == Group::Kind::tiled && group.tiling.tile == group.space.most &&
                      group.space.most == shape_of(group.space.window);
  if (single || group.kind == Group::Kind::offset) return 1;
  return tiled_by_hand && !program.at_least(Strategy::automatic) ? target.threads
                                                                 : threads_for(group.ns, target);
}

class WaveBuilder {
 public:
  explicit WaveBuilder(Program& program)
      : program_(program), waiting_(program.groups.size()), readers_(program.groups.size()) {
    for (int index = 0; index < std::ssize(program.groups); ++index) {
      for (const int node : program.groups[index].nodes) {
        for (const int input : program.node(node).inputs) {
          const int producer = program.tensors[input].group;
          if (producer < 0 || producer == index) continue;
          ++waiting_[index];
          readers_[producer].push_back(index);
        }
      }
    }
    for (int index = static_cast<int>(waiting_.size()) - 1; index >= 0; --index) {
      if (waiting_[index] == 0) make_ready(index);
    }
  }

  void build() {
    int wave = 0;
    for (release_free(); !ready_.empty() || !last_.empty(); release_free()) {
      const std::vector<int> members = next_wave();
      if (program_.groups[members[0]].kind == Group::Kind::update) ++wave;
      for (const int index : members) {
        program_.groups[index].wave = wave;
        program_.order.push_back(index);
      }
      std::for_each(members.rbegin(), members.rend(), [&](int index) { release(index); });
      ++wave;
    }
  }

 private:
  // An op that would rather overwrite its operand lets the operand's other readers go first.
  bool goes_last(const Group& group) const {
    const std::vector<int>& outputs = program_.node(group.nodes.back()).outputs;
    return group.kind == Group::Kind::update ||
           std::any_of(outputs.begin(), outputs.end(),
                       [&](int output) { return program_.tensors[output].must_overwrite; });
  }

  void make_ready(int index) {
    const Group& group = program_.groups[index];
    const bool is_free = group.kind == Group::Kind::view || group.kind == Group::Kind::filled;
    (is_free ? free_ : goes_last(group) ? last_ : ready_).push_back(index);
  }

  void release(int index) {
    for (auto reader = readers_[index].rbegin(); reader != readers_[index].rend(); ++reader) {
      if (--waiting_[*reader] == 0) make_ready(*reader);
    }
  }

  static int pop(std::vector<int>& stack) {
    const int top = stack.back();
    stack.pop_back();
    return top;
  }

  void release_free() {
    while (!free_.empty()) release(pop(free_));
  }

  std::vector<int> next_wave() {
    if (ready_.empty()) return {pop(last_)};
    std::vector<int> members = {pop(ready_)};
    const bool shares = program_.at_least(Strategy::aliased) && program_.plan.target.threads > 1 &&
                        program_.groups[members[0]].threads == 1;
    while (shares && !ready_.empty() && members.size() < max_wave_groups &&
           program_.groups[ready_.back()].threads == 1) {
      members.push_back(pop(ready_));
    }
    return members;
  }

  Program& program_;
  std::vector<int> waiting_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> free_;
  std::vector<int> ready_;
  std::vector<int> last_;
};

}  // namespace

void order_groups(Program& program) {
  merge_sibling_copies(program);
  for (int index = 0; index < std::ssize(program.groups); ++index) {
    Group& group = program.groups[index];
    group.threads = threads_of(program, group);
    for (const int node : group.nodes) {
      for (const int output : program.node(node).outputs) program.tensors[output].group = index;
    }
  }
  WaveBuilder(program).build();
}

}  // namespace mullion::detail
