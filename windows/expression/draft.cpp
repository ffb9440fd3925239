#include "mullion/windows/expression/draft.h"

#include <algorithm>
#include <numeric>

#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

// Taps further apart than this get windows of their own, so that a tile touches nothing between.
constexpr std::int64_t widest_gap = 16;

Access identity_access(int rank) {
  Access access{{}, PerAxis<Mode>::filled(rank, Mode::undefined), 0, Padding::filled(rank, {})};
  for (int d = 0; d < rank; ++d) access.axes.push_back({d, 1});
  return access;
}

bool is_at_index(const Axis& axis) {
  return axis.domain_axis >= 0 && axis.scale == 1 && axis.offset == 0 && axis.divisor == 1;
}

bool has_constant_border(const Access& access) {
  return std::count(access.modes.begin(), access.modes.end(), Mode::constant) > 0;
}

bool is_view(const Expression& expression, const Tap& tap) {
  const auto number = static_cast<std::uint64_t>(&tap - expression.taps.data());
  return std::any_of(expression.terms.begin(), expression.terms.end(), [&](const Term& term) {
    return term.type == view_type && term.opcode == Opcode::tap && term.bits == number;
  });
}

// A view keeps its window, but not the function that narrows it, which knows other indices.
Access position_of(const Compute& compute, const Tap& tap) {
  const Access& read = compute.reads[tap.input];
  Access position = read;
  position.find = nullptr;
  const bool fixed = std::any_of(read.axes.begin(), read.axes.end(),
                                 [](const Axis& a) { return a.domain_axis < 0 && a.size > 1; });
  if (fixed && is_view(*compute.expression, tap)) return position;
  for (int a = 0; a < read.axes.rank(); ++a) {
    position.axes[a].offset += tap.at[a] * read.axes[a].divisor;
    position.axes[a].size = 1;
  }
  return position;
}

// `inner` at the index that `outer` gives, if that is of the same form and far from overflowing.
std::optional<Axis> composed(const Axis& outer, const Axis& inner, const Shape& domain) {
  Wide scale = Wide{inner.scale} * outer.scale;
  Wide offset = Wide{inner.scale} * outer.offset + Wide{inner.offset} * outer.divisor;
  Wide divisor = Wide{inner.divisor} * outer.divisor;
  if (outer.divisor > 1 && inner.scale > 1) return std::nullopt;
  if (outer.domain_axis < 0)
    std::tie(offset, divisor) = std::pair(inner.wide_first(outer.offset), 1);
  const Wide reach = scale * (outer.domain_axis < 0 ? 0 : domain[outer.domain_axis]);
  constexpr Wide limit = Wide{1} << 60;
  if (std::max({reach, offset, -offset}) > limit || divisor > most_expression_period)
    return std::nullopt;
  return Axis{outer.domain_axis, static_cast<std::int64_t>(scale),
              static_cast<std::int64_t>(offset), static_cast<std::int64_t>(divisor)};
}

// Whether the expression gives `wanted` where all its taps read `fill`, on every instruction set.
bool maps_constant(const Expression& expression, std::uint64_t fill, std::uint64_t wanted) {
  const std::vector<std::uint64_t> taps(expression.taps.size(), fill);
  const auto fits = [&](const Term& term) {
    return term.opcode != Opcode::index && term.opcode != Opcode::load &&
           (term.opcode != Opcode::tap || fill <= all_ones(size_of(term.type)));
  };
  const std::vector<std::uint64_t> results(expression.results.size(), wanted);
  return std::all_of(expression.terms.begin(), expression.terms.end(), fits) &&
         evaluate(expression, taps, {}, true) == results &&
         evaluate(expression, taps, {}, false) == results;
}

// Widens a window to hold a position too, if they move alike and agree on their borders.
bool widen_to(Access& window, const Access& position, std::int64_t gap) {
  if (has_constant_border(window) && has_constant_border(position) &&
      window.fill_bits != position.fill_bits)
    return false;
  for (int a = 0; a < window.axes.rank(); ++a) {
    const Axis& own = window.axes[a];
    const Axis& other = position.axes[a];
    const std::int64_t apart = (other.offset - own.offset) / own.divisor;
    const bool clash = window.modes[a] != position.modes[a] && window.modes[a] != Mode::undefined &&
                       position.modes[a] != Mode::undefined;
    if (clash || own.domain_axis != other.domain_axis || own.scale != other.scale ||
        own.divisor != other.divisor || (other.offset - own.offset) % own.divisor != 0 ||
        apart < -gap || apart - own.size >= gap) {
      return false;
    }
  }
  for (int a = 0; a < window.axes.rank(); ++a) {
    Axis& own = window.axes[a];
    const std::int64_t apart = (position.axes[a].offset - own.offset) / own.divisor;
    own.size = std::max(own.size, apart + 1) - std::min<std::int64_t>(apart, 0);
    own.offset = std::min(own.offset, position.axes[a].offset);
    window.modes[a] = std::max(window.modes[a], position.modes[a]);
  }
  window.fill_bits |= position.fill_bits;
  return true;
}

}  // namespace

Draft::Draft(const Node& node, const Box& window, std::span<const TensorInfo> tensors)
    : tensors_(tensors), domain_(std::get<Compute>(node.body).domain), window_(window) {
  const auto& compute = std::get<Compute>(node.body);
  Inlining::Copy copy{number_of(identity_access(domain_.rank()), domain_)};
  for (const Tap& tap : compute.expression->taps) {
    copy.taps.push_back(
        number_of(position_of(compute, tap), tensors[node.inputs[tap.input]].shape));
  }
  append_copy(node, copy);
  keep_inlined(node);
}

int Draft::number_of(Access position, const Shape& tensor) {
  for (int a = 0; a < tensor.rank(); ++a) {
    if (position.modes[a] != Mode::undefined &&
        contains({0, tensor[a]}, position.axes[a].touched(window_)))
      position.modes[a] = Mode::undefined;
  }
  if (!has_constant_border(position)) position.fill_bits = 0;
  const auto found = std::find(positions_.begin(), positions_.end(), position);
  if (found != positions_.end()) return static_cast<int>(found - positions_.begin());
  positions_.push_back(position);
  return static_cast<int>(positions_.size()) - 1;
}

// `fill` is what the operand must hold where `outer` has a constant border.
std::optional<int> Draft::compose(int outer_number, const Compute& producer, const Tap& tap,
                                  const Shape& operand, std::uint64_t fill) {
  const Access& outer = positions_[outer_number];
  const Access& read = producer.reads[tap.input];
  if (fill == outer.fill_bits && is_identity(read, operand, producer.domain)) return outer_number;
  Access position = position_of(producer, tap);
  auto constants_left = std::count(outer.modes.begin(), outer.modes.end(), Mode::constant);
  if (constants_left > 0) {
    if (has_constant_border(read) && read.fill_bits != fill) return std::nullopt;
    position.fill_bits = fill;
  }
  for (int a = 0; a < operand.rank(); ++a) {
    const int d = position.axes[a].domain_axis;
    if (d < 0) continue;
    if (outer.modes[d] != Mode::undefined) {
      if (!is_at_index(position.axes[a]) || operand[a] != producer.domain[d]) return std::nullopt;
      position.modes[a] = outer.modes[d];
      constants_left -= outer.modes[d] == Mode::constant ? 1 : 0;
    }
    const std::optional<Axis> axis = composed(outer.axes[d], position.axes[a], domain_);
    if (!axis) return std::nullopt;
    position.axes[a] = {axis->domain_axis, axis->scale, axis->offset, axis->divisor,
                        position.axes[a].size};
  }
  if (constants_left > 0) return std::nullopt;
  return number_of(position, operand);
}

std::optional<Draft::Inlining::Copy> Draft::plan_copy(const Node& producer, int position) {
  const auto& compute = std::get<Compute>(producer.body);
  const Expression& expression = *compute.expression;
  std::uint64_t fill = 0;
  if (const Access& outer = positions_[position]; has_constant_border(outer)) {
    fill = maps_constant(expression, outer.fill_bits, outer.fill_bits) ? outer.fill_bits : 0;
    if (!maps_constant(expression, fill, outer.fill_bits)) return std::nullopt;
  }
  for (const Term& term : expression.terms) {
    if (term.opcode != Opcode::index) continue;
    const Access& outer = positions_[position];
    const Axis& axis = outer.axes[static_cast<int>(term.bits)];
    const bool may_wrap =
        axis.divisor > 1 && axis.touched(window_).hi > INT32_MAX / 2 / axis.divisor;
    if (may_wrap || outer.modes[static_cast<int>(term.bits)] != Mode::undefined)
      return std::nullopt;
  }
  Inlining::Copy copy{position};
  for (const Tap& tap : expression.taps) {
    const std::optional<int> composed =
        compose(position, compute, tap, tensors_[producer.inputs[tap.input]].shape, fill);
    if (!composed) return std::nullopt;
    copy.taps.push_back(*composed);
  }
  return copy;
}

std::optional<Draft::Inlining> Draft::plan_inlining(const Node& producer, int only) {
  Inlining inlining;
  for (const Leaf& leaf : open_) {
    const auto is_planned = [&](const Inlining::Copy& copy) {
      return copy.position == leaf.position;
    };
    if (std::count(producer.outputs.begin(), producer.outputs.end(), leaf.tensor) == 0 ||
        (only >= 0 && leaf.position != only) ||
        std::any_of(inlining.copies.begin(), inlining.copies.end(), is_planned)) {
      continue;
    }
    if (leaf.is_view) return std::nullopt;
    std::optional<Inlining::Copy> copy = plan_copy(producer, leaf.position);
    if (!copy) return std::nullopt;
    inlining.copies.push_back(std::move(*copy));
  }
  return inlining;
}

std::vector<int> Draft::positions_on(int tensor) const {
  std::vector<int> numbers;
  for (const Leaf& leaf : open_) {
    if (leaf.tensor == tensor && std::count(numbers.begin(), numbers.end(), leaf.position) == 0)
      numbers.push_back(leaf.position);
  }
  return numbers;
}

int Draft::append(const Term& term) {
  terms_.push_back(term);
  return terms() - 1;
}

int Draft::append_index(const Term& index, const Axis& axis) {
  const auto number = [&](std::int64_t value) {
    return append({.type = index.type, .bits = value & all_ones(size_of(index.type))});
  };
  if (axis.domain_axis < 0) return number(axis.offset);
  int term = append(
      {.opcode = Opcode::index, .type = index.type, .bits = std::uint64_t(axis.domain_axis)});
  for (const auto& [opcode, value] :
       {std::pair(Opcode::mul, axis.scale), std::pair(Opcode::add, axis.offset),
        std::pair(Opcode::div, axis.divisor)}) {
    term = append({.opcode = opcode, .type = index.type, .a = term, .b = number(value)});
  }
  return term;
}

void Draft::append_copy(const Node& producer, const Inlining::Copy& copy) {
  const Expression& expression = *std::get<Compute>(producer.body).expression;
  copied_.clear();
  for (Term term : expression.terms) {
    if (term.opcode == Opcode::index) {
      copied_.push_back(
          append_index(term, positions_[copy.position].axes[static_cast<int>(term.bits)]));
      continue;
    }
    if (term.opcode == Opcode::tap) {
      open_.push_back({producer.inputs[expression.taps[term.bits].input], copy.taps[term.bits],
                       terms(), term.type == view_type});
    }
    for (int* operand : {&term.a, &term.b, &term.c})
      *operand = *operand < 0 ? -1 : copied_[*operand];
    copied_.push_back(append(term));
  }
}

void Draft::inline_producer(const Node& producer, const Inlining& inlining) {
  const std::vector<int>& results = std::get<Compute>(producer.body).expression->results;
  for (const Inlining::Copy& copy : inlining.copies) {
    append_copy(producer, copy);
    std::erase_if(open_, [&](const Leaf& leaf) {
      const auto output = std::find(producer.outputs.begin(), producer.outputs.end(), leaf.tensor);
      if (leaf.position != copy.position || output == producer.outputs.end()) return false;
      terms_[leaf.term].a = copied_[results[output - producer.outputs.begin()]];
      return true;
    });
  }
}

bool Draft::fits_with(const Node& producer, const Inlining& inlining, int most_tensors) const {
  const auto limit = static_cast<std::size_t>(most_tensors);
  if (open_.size() + producer.inputs.size() > limit &&
      open_tensors() + producer.inputs.size() > limit + 1)
    return false;
  Index periods = Index::filled(domain_.rank(), 1);
  for (const Access& position : positions_) {
    for (const Axis& axis : position.axes) {
      if (axis.divisor > 1)
        periods[axis.domain_axis] = std::lcm(periods[axis.domain_axis], axis.divisor);
    }
  }
  if (volume(periods) > most_expression_period) return false;
  std::size_t taps = open_.size();
  for (const Inlining::Copy& copy : inlining.copies) taps += copy.taps.size();
  if (taps <= most_expression_inputs) return true;
  std::vector<Leaf> leaves = open_;
  const Expression& expression = *std::get<Compute>(producer.body).expression;
  const std::vector<int> views = views_of(expression);
  for (const Inlining::Copy& copy : inlining.copies) {
    for (std::size_t k = 0; k < copy.taps.size(); ++k) {
      leaves.push_back({producer.inputs[expression.taps[k].input], copy.taps[k], -1,
                        !views.empty() && is_view(expression, expression.taps[k])});
    }
  }
  return std::ssize(draw_windows(leaves, INT64_MAX).reads) <= most_expression_inputs;
}

// Sets the `term` of each leaf to the number of its window.
Draft::Windows Draft::draw_windows(std::span<Leaf> leaves, std::int64_t gap) const {
  std::vector<Leaf*> order;
  order.reserve(leaves.size());
  for (Leaf& leaf : leaves) order.push_back(&leaf);
  std::stable_sort(order.begin(), order.end(), [&](const Leaf* a, const Leaf* b) {
    const PerAxis<Axis>& x = positions_[a->position].axes;
    const PerAxis<Axis>& y = positions_[b->position].axes;
    return a->tensor != b->tensor
               ? a->tensor < b->tensor
               : std::lexicographical_compare(
                     x.begin(), x.end(), y.begin(), y.end(),
                     [](const Axis& p, const Axis& q) { return p.offset < q.offset; });
  });
  Windows windows;
  std::vector<bool> views;
  for (Leaf* leaf : order) {
    const Access& position = positions_[leaf->position];
    int& k = leaf->term = 0;
    const auto takes_it = [&] {
      return windows.tensors[k] == leaf->tensor && !leaf->is_view && !views[k] &&
             widen_to(windows.reads[k], position, gap);
    };
    while (k < std::ssize(windows.reads) && !takes_it()) ++k;
    if (k < std::ssize(windows.reads)) continue;
    views.push_back(leaf->is_view);
    windows.reads.push_back(position);
    windows.tensors.push_back(leaf->tensor);
  }
  return windows;
}

bool Draft::is_in_step(const Node& producer, const Inlining& inlining) const {
  return inlining.copies.size() == 1 && inlining.copies[0].position == 0 &&
         std::get<Compute>(producer.body).domain == domain_;
}

void Draft::keep_inlined(const Node& producer) {
  const std::vector<int>& results = std::get<Compute>(producer.body).expression->results;
  for (std::size_t k = 0; k < results.size(); ++k)
    results_.push_back({producer.outputs[k], copied_[results[k]]});
}

void Draft::absorb(const Draft& other) {
  const int first = terms();
  for (Term term : other.terms_) {
    for (int* operand : {&term.a, &term.b, &term.c}) *operand += *operand < 0 ? 0 : first;
    append(term);
  }
  for (const auto& [tensor, position, term, is_view] : other.open_) {
    open_.push_back({tensor, number_of(other.positions_[position], tensors_[tensor].shape),
                     first + term, is_view});
  }
  for (const auto& [tensor, term] : other.results_) results_.push_back({tensor, first + term});
}

int Draft::open_tensors() const {
  std::vector<int> tensors;
  tensors.reserve(open_.size());
  for (const Leaf& leaf : open_) tensors.push_back(leaf.tensor);
  std::sort(tensors.begin(), tensors.end());
  return static_cast<int>(std::unique(tensors.begin(), tensors.end()) - tensors.begin());
}

Node Draft::finish() const {
  // Until the windows are drawn, a tap holds its tensor and its position.
  ExpressionBuilder builder;
  std::vector<int> built(terms_.size(), -1);
  for (const auto& [tensor, position, term, is_view] : open_) {
    built[term] = builder.tap(terms_[term].type, {tensor, {position, is_view ? 1 : 0}}).id;
  }
  std::vector<Result> outputs = results_;
  std::sort(outputs.begin(), outputs.end(), [](Result a, Result b) { return a.tensor < b.tensor; });
  Node node;
  std::vector<int> results;
  for (const Result& result : outputs) {
    for (std::vector<int> path = {result.term}; built[result.term] < 0;) {
      Term term = terms_[path.back()];
      const std::size_t depth = path.size();
      for (int* operand : {&term.c, &term.b, &term.a}) {
        if (*operand >= 0 && built[*operand] < 0) path.push_back(*operand);
        if (*operand >= 0) *operand = built[*operand];
      }
      if (path.size() > depth) continue;
      built[path.back()] = term.opcode == Opcode::tap ? term.a : builder.add(term).id;
      path.pop_back();
    }
    node.outputs.push_back(result.tensor);
    results.push_back(built[result.term]);
  }
  Expression expression = builder.finish(results);

  std::vector<Leaf> leaves;
  leaves.reserve(expression.taps.size());
  for (const Tap& tap : expression.taps)
    leaves.push_back(
        {static_cast<int>(tap.input), static_cast<int>(tap.at[0]), -1, tap.at[1] != 0});
  Windows windows = draw_windows(leaves, widest_gap);
  if (std::ssize(windows.reads) > most_expression_inputs) windows = draw_windows(leaves, INT64_MAX);
  for (std::size_t k = 0; k < leaves.size(); ++k) {
    Tap& tap = expression.taps[k] = {leaves[k].term};
    const PerAxis<Axis>& axes = positions_[leaves[k].position].axes;
    for (int a = 0; a < axes.rank(); ++a) {
      tap.at[a] = (axes[a].offset - windows.reads[tap.input].axes[a].offset) / axes[a].divisor;
    }
  }
  node.inputs = std::move(windows.tensors);
  node.body = expression_kernel(std::move(expression), domain_, std::move(windows.reads));
  return node;
}

bool has_gaps(const Node& node) {
  const std::vector<Access>& reads = std::get<Compute>(node.body).reads;
  return std::any_of(reads.begin(), reads.end(), [](const Access& read) {
    return std::any_of(read.axes.begin(), read.axes.end(),
                       [](const Axis& axis) { return axis.size > widest_gap; });
  });
}

Compute expression_kernel(Expression expression, const Shape& domain, std::vector<Access> reads) {
  const int rank = domain.rank();
  Compute compute{.domain = domain,
                  .reads = std::move(reads),
                  .writes = std::vector(expression.results.size(), identity_access(rank)),
                  .step = Index::filled(rank, 1),
                  .max_tile = Shape::filled(rank, 0),
                  .unsplit = PerAxis<bool>::filled(rank, false)};
  set_expression(compute, std::move(expression));
  return compute;
}

void set_expression(Compute& compute, Expression expression) {
  // Windows that overlap are staged once by the engine. The loops would gather them for each row.
  const auto overlaps = [](const Access& read) {
    return std::any_of(read.axes.begin(), read.axes.end(), [](const Axis& axis) {
      return axis.domain_axis >= 0 && axis.size > axis.scale;
    });
  };
  compute.kernel.options.unit_stride =
      std::any_of(compute.reads.begin(), compute.reads.end(), overlaps) ||
      std::any_of(expression.terms.begin(), expression.terms.end(), [](const Term& term) {
        return term.opcode == Opcode::load && static_cast<int>(term.bits) > size_of(term.from);
      });
  // One result may be stored before another has read its operands.
  compute.kernel.options.in_place = expression.results.size() == 1;
  compute.expression = std::make_shared<const Expression>(std::move(expression));
}

}  // namespace mullion::detail
