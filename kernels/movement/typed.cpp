// The movement functions of ops.h. They only spell their arguments as fields; the ops check them.
#include <utility>

#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"
#include "mullion/kernels/sizing.h"

namespace mullion {
namespace {

Attribute margins_attribute(const Padding& pads) {
  Attribute::List list;
  for (const Margin pad : pads) list.emplace_back(Attribute::List{pad.before, pad.after});
  return list;
}

Value apply_move(std::string_view op, const Value& x, Attributes fields, const Axes& axes = {}) {
  if (!axes.empty()) fields.emplace_back("axes", detail::list_attribute(axes));
  return detail::apply_built_in(op, {x}, std::move(fields)).front();
}

}  // namespace

Value pad(const Value& x, const Padding& pads, const PadOptions& options) {
  Attributes fields = {{"pads", margins_attribute(pads)}};
  detail::add_border(fields, "mode", options.border);
  if (options.interior.rank() > 0) {
    fields.emplace_back("interior", detail::list_attribute(options.interior));
  }
  return apply_move("pad", x, std::move(fields), options.axes);
}

Value unpad(const Value& x, const Padding& pads, const Axes& axes) {
  return apply_move("unpad", x, {{"pads", margins_attribute(pads)}}, axes);
}

Value detail::apply_crop_or_pad(const Value& x, const Shape& sizes, const Border& border,
                                const Axes& axes) {
  Attributes fields = {{"sizes", list_attribute(sizes)}};
  add_border(fields, "mode", border);
  return apply_move("crop_or_pad", x, std::move(fields), axes);
}

Value align(const Value& x, const AlignOptions& options) {
  Attributes fields = {{"axis", options.axis}};
  if (options.bytes != 0) fields.emplace_back("bytes", options.bytes);
  if (options.multiple != 0) fields.emplace_back("multiple", options.multiple);
  if (options.before != 0) fields.emplace_back("before", options.before);
  if (options.value) fields.emplace_back("value", *options.value);
  return apply_move("align", x, std::move(fields));
}

Value slice(const Value& x, const PerAxis<Range>& ranges, const Axes& axes) {
  Attribute::List starts;
  Attribute::List ends;
  Attribute::List steps;
  for (const Range& range : ranges) {
    starts.push_back(range.start ? Attribute(*range.start) : Attribute());
    ends.push_back(range.end ? Attribute(*range.end) : Attribute());
    steps.emplace_back(range.step);
  }
  return apply_move("slice", x, {{"starts", starts}, {"ends", ends}, {"steps", steps}}, axes);
}

std::vector<Value> split(const Value& x, std::int64_t count, int axis) {
  return detail::apply_built_in("split", {x}, {{"axis", axis}, {"count", count}});
}

std::vector<Value> split_sizes(const Value& x, const std::vector<std::int64_t>& sizes, int axis) {
  return detail::apply_built_in("split", {x},
                                {{"axis", axis}, {"sizes", detail::list_attribute(sizes)}});
}

Value concat(const std::vector<Value>& parts, int axis) {
  return detail::apply_built_in("concat", parts, {{"axis", axis}}).front();
}

Value roll(const Value& x, const Index& shifts, const Axes& axes) {
  return apply_move("roll", x, {{"shifts", detail::list_attribute(shifts)}}, axes);
}

Value frame(const Value& x, std::int64_t size, std::int64_t step, int axis) {
  return apply_move("frame", x, {{"axis", axis}, {"size", size}, {"step", step}});
}

Value transpose(const Value& x, const Axes& perm) {
  return apply_move("transpose", x, {{"perm", detail::list_attribute(perm)}});
}

Value reshape(const Value& x, const Shape& shape) {
  return apply_move("reshape", x, {{"shape", detail::list_attribute(shape)}});
}

Value broadcast(const Value& x, const Shape& shape) {
  return apply_move("broadcast", x, {{"shape", detail::list_attribute(shape)}});
}

Value dynamic_slice(const Value& x, const Value& starts, const Shape& sizes) {
  return detail::apply_built_in("dynamic_slice", {x, starts},
                                {{"sizes", detail::list_attribute(sizes)}})
      .front();
}

Value dynamic_update_slice(const Value& x, const Value& update, const Value& starts) {
  return detail::apply_built_in("dynamic_update_slice", {x, update, starts}).front();
}

}  // namespace mullion
