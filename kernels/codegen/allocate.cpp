// Register allocation for a loop body without branches, in one pass.
//
// Every use is known in advance, so the value that gives up its register is the one that is needed
// last (Belady's rule). Loads and constants are read when they are first needed, straight from
// memory if the instruction allows, and are never spilled. The registers that the body does not
// need keep its busiest constants across turns. Likewise the busiest rows keep their pointers in
// general registers, and the others take turns in the rest.
#include <algorithm>
#include <climits>
#include <numeric>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {
namespace {

constexpr int never = INT_MAX;
constexpr int shared_general_registers = 3;

bool is_reloadable(const Instruction& instruction) {
  return instruction.role >= Role::constant && instruction.role <= Role::position;
}

// Positions of the largest counts first, without those of 0.
std::vector<int> busiest_first(const std::vector<int>& counts) {
  std::vector<int> order;
  for (int k = 0; k < std::ssize(counts); ++k) {
    if (counts[k] > 0) order.push_back(k);
  }
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return counts[a] > counts[b]; });
  return order;
}

class Allocator {
 public:
  Allocator(const std::vector<Instruction>& code, Registers registers, Listing& listing)
      : code_(code),
        vector_bytes_(registers.vector_bytes),
        listing_(listing),
        values_(code_.size()),
        next_uses_(code_.size()),
        holders_(registers.vectors, -1),
        row_registers_(listing.steps.size(), -1) {
    find_uses();
    keep_constants();
    keep_rows(registers.generals);
  }

  void run() {
    listing_.body.reserve(2 * code_.size());
    for (int id = 0; id < std::ssize(code_); ++id) {
      if (runs(id)) place(id);
    }
  }

 private:
  struct Value {
    int next_use = never;
    int last_use = -1;
    int uses = 0;
    int reg = -1;
    int slot = -1;  // On the stack.
  };

  bool runs(int id) const {
    return !is_reloadable(code_[id]) && (code_[id].role != Role::compute || values_[id].uses > 0);
  }

  void find_uses() {
    for (int id = static_cast<int>(code_.size()) - 1; id >= 0; --id) {
      if (!runs(id)) continue;
      const std::array<int, 4>& sources = code_[id].sources;
      for (int k = 0; k < 4; ++k)
        next_uses_[id][k] = sources[k] < 0 ? never : values_[sources[k]].next_use;
      for (const int source : sources) {
        if (source < 0) continue;
        Value& value = values_[source];
        value.next_use = id;
        value.last_use = std::max(value.last_use, id);
        ++value.uses;
      }
    }
  }

  void keep_constants() {
    std::vector<int> change(code_.size() + 1);
    std::vector<int> uses(code_.size());
    for (int id = 0; id < std::ssize(code_); ++id) {
      const Value& value = values_[id];
      const bool constant = is_reloadable(code_[id]) && code_[id].row < 0;
      if (constant) uses[id] = value.uses;
      if (constant || value.uses == 0) continue;
      ++change[is_reloadable(code_[id]) ? value.next_use : id];
      --change[value.last_use + 1];
    }
    std::partial_sum(change.begin(), change.end(), change.begin());
    // Five are enough for any instruction, and one more holds a constant in passing.
    const int needed = std::max(5, *std::max_element(change.begin(), change.end()) + 1);
    for (const int id : busiest_first(uses)) {
      if (std::ssize(holders_) <= needed) break;
      holders_.pop_back();
      values_[id].reg = static_cast<int>(holders_.size());
      listing_.setup.push_back({code_[id], values_[id].reg, {}, code_[id].row, code_[id].offset});
    }
  }

  void keep_rows(int registers) {
    std::vector<int> uses(row_registers_.size());
    for (int id = 0; id < std::ssize(code_); ++id) {
      if (code_[id].row >= 0 && (runs(id) || values_[id].uses > 0)) ++uses[code_[id].row];
    }
    std::vector<int> rows = busiest_first(uses);
    if (std::ssize(rows) > registers) rows.resize(registers - shared_general_registers);
    for (const int row : rows) {
      row_registers_[row] = static_cast<int>(listing_.entry.size());
      listing_.entry.push_back({{.role = Role::point, .row = row}, row_registers_[row]});
    }
  }

  int pointer_to(int row) {
    if (row < 0) return row;
    if (row_registers_[row] >= 0) return row_registers_[row];
    const int turn = pointed_++ % shared_general_registers;
    if (pointed_ > shared_general_registers) row_registers_[shared_rows_[turn]] = -1;
    shared_rows_[turn] = row;
    row_registers_[row] = static_cast<int>(listing_.entry.size()) + turn;
    listing_.body.push_back({{.role = Role::point, .row = row}, row_registers_[row]});
    return row_registers_[row];
  }

  // Where a value that has no register lies.
  void set_address(Placed& placed, int id) {
    const Instruction& home = code_[id];
    const bool spilled = home.role == Role::compute;
    placed.base = spilled ? Placed::stack : pointer_to(home.row);
    placed.offset = spilled ? values_[id].slot : home.offset;
  }

  bool lies_whole_in_memory(int id) const {
    const Instruction& home = code_[id];
    return home.role == Role::compute ||
           (home.role != Role::position && home.id == 0 && home.bytes == 0);
  }

  // How gladly a value gives up its register. One that must be stored first is less glad.
  std::int64_t idleness(int id, int now) const {
    if (id < 0) return INT64_MAX;
    const bool in_memory = is_reloadable(code_[id]) || values_[id].slot >= 0;
    return (std::int64_t{values_[id].next_use} - now) * (in_memory ? 3 : 1);
  }

  // The register that is free, or whose value is idlest. Those of the sources at `now` are not.
  int idlest_register(int now) const {
    int best = -1;
    std::int64_t most = 0;
    for (int reg = 0; reg < std::ssize(holders_) && most < INT64_MAX; ++reg) {
      const std::int64_t idle = idleness(holders_[reg], now);
      if (idle > most) std::tie(best, most) = std::pair(reg, idle);
    }
    return best;
  }

  void take(int reg, int id) {
    if (const int old = holders_[reg]; old >= 0) {
      Value& value = values_[old];
      value.reg = -1;
      if (value.next_use != never && code_[old].role == Role::compute && value.slot < 0) {
        if (free_slots_.empty()) {
          free_slots_.push_back(listing_.stack_bytes);
          listing_.stack_bytes += vector_bytes_;
        }
        value.slot = free_slots_.back();
        free_slots_.pop_back();
        listing_.body.push_back({{.role = Role::store}, 0, {reg}, Placed::stack, value.slot});
      }
    }
    holders_[reg] = id;
    values_[id].reg = reg;
  }

  void reload(int id, int now) {
    take(idlest_register(now), id);
    Placed load{code_[id].role == Role::compute ? Instruction{.role = Role::load} : code_[id],
                values_[id].reg};
    set_address(load, id);
    listing_.body.push_back(load);
  }

  // The source that is better read from memory than into a register, or -1.
  int choose_folded(int id) const {
    const Instruction& instruction = code_[id];
    int folded = -1;
    for (int k = 0; k < 4; ++k) {
      const int source = instruction.sources[k];
      if ((instruction.folds >> k & 1) == 0 || source < 0 || values_[source].reg >= 0 ||
          !lies_whole_in_memory(source) ||
          std::count(instruction.sources.begin(), instruction.sources.end(), source) > 1) {
        continue;
      }
      if (folded < 0 || next_uses_[id][k] > next_uses_[id][folded]) folded = k;
    }
    if (folded < 0 || next_uses_[id][folded] == never) return folded;
    const std::int64_t wait = std::int64_t{next_uses_[id][folded]} - id;
    return idleness(holders_[idlest_register(id)], id) > 3 * wait ? -1 : folded;
  }

  // The register of a source that ends here and may be overwritten. The last is tried first, since
  // that is where sums accumulate.
  int reusable_register(int id) const {
    const Instruction& instruction = code_[id];
    for (int k = 3; k >= 0; --k) {
      const int source = instruction.sources[k];
      if (source < 0 || (instruction.reuses >> k & 1) == 0 || next_uses_[id][k] != never) continue;
      if (values_[source].reg >= 0 && values_[source].reg < std::ssize(holders_)) {
        return values_[source].reg;
      }
    }
    return -1;
  }

  void release(int id) {
    Value& value = values_[id];
    if (value.slot >= 0) free_slots_.push_back(std::exchange(value.slot, -1));
    if (value.reg >= 0 && value.reg < std::ssize(holders_))
      holders_[std::exchange(value.reg, -1)] = -1;
  }

  void place(int id) {
    const Instruction& instruction = code_[id];
    const std::array<int, 4>& sources = instruction.sources;
    const int folded = choose_folded(id);
    Placed placed{instruction};
    for (int k = 0; k < 4; ++k) {
      if (sources[k] < 0) continue;
      if (k != folded && values_[sources[k]].reg < 0) reload(sources[k], id);
      placed.from[k] = k == folded ? Placed::in_memory : values_[sources[k]].reg;
    }
    if (instruction.role == Role::compute) {
      placed.to = reusable_register(id);
      if (placed.to >= 0) values_[holders_[placed.to]].next_use = never;
      if (placed.to < 0) placed.to = idlest_register(id);
      take(placed.to, id);
    }
    if (folded >= 0) set_address(placed, sources[folded]);
    if (instruction.row != Placed::pool)
      std::tie(placed.base, placed.offset) =
          std::pair(pointer_to(instruction.row), instruction.offset);
    listing_.body.push_back(placed);
    for (int k = 0; k < 4; ++k) {
      if (sources[k] < 0) continue;
      values_[sources[k]].next_use = next_uses_[id][k];
      if (next_uses_[id][k] == never) release(sources[k]);
    }
  }

  const std::vector<Instruction>& code_;
  int vector_bytes_;
  Listing& listing_;
  std::vector<Value> values_;
  std::vector<std::array<int, 4>> next_uses_;  // Of each instruction's sources, after it.
  std::vector<int> holders_;                   // The value in each register that keeps no constant.
  std::vector<int> free_slots_;
  std::vector<int> row_registers_;
  std::array<int, shared_general_registers> shared_rows_ = {};
  int pointed_ = 0;
};

}  // namespace

void allocate(const std::vector<Instruction>& code, Registers registers, Listing& listing) {
  Allocator(code, registers, listing).run();
}

}  // namespace mullion::detail
