#include "python/binding/values.h"

#include <string>
#include <vector>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"

namespace mullion::python {
namespace {

// The enumerator, up to `last`, whose name is `word`.
template <class Enum>
Enum to_enum(nb::handle word, Enum last, std::string_view what) {
  const auto given = nb::cast<std::string>(word);
  std::vector<std::string_view> names;
  for (int k = 0; k <= static_cast<int>(last); ++k) {
    names.push_back(name_of(static_cast<Enum>(k)));
    if (names.back() == given) return static_cast<Enum>(k);
  }
  detail::fail(ErrorCode::invalid_argument, "unknown ", what, " ", detail::quote(given),
               detail::advice_among(given, names, "choices"));
}

Layout to_layout(nb::handle word) { return to_enum(word, Layout::any, "layout"); }

// A Python kernel is dear to call, and computes its halo too. So its tiles should be large, even if
// they outgrow the nearer caches.
Target target_for_python_kernels() {
  Target target = host_target();
  target.costs.call = 200'000;
  target.caches.l2 = std::max<std::int64_t>(target.caches.l2, 8 << 20);
  target.caches.l3 = std::max(target.caches.l3, target.caches.l2);
  return target;
}

}  // namespace

Index to_index(nb::handle integers) {
  Index index;
  for (const nb::handle entry : integers) index.push_back(nb::cast<std::int64_t>(entry));
  return index;
}

Box to_box(nb::handle pairs) {
  Box box;
  for (const nb::handle pair : pairs) {
    const Index ends = to_index(pair);
    box.push_back({ends[0], ends[1]});
  }
  return box;
}

Scalar to_scalar(nb::handle number) {
  if (PyLong_Check(number.ptr())) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
    if (overflow == 0) return value;
    if (std::uint64_t large = 0; nb::try_cast(number, large)) return large;
  }
  const double value = PyFloat_AsDouble(number.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Attribute to_attribute(nb::handle value, int depth) {
  if (depth > 32) throw nb::value_error("a field's lists are nested too deeply");
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (!nb::isinstance<nb::list>(value)) return to_scalar(value);
  Attribute::List list;
  for (const nb::handle entry : value) list.push_back(to_attribute(entry, depth + 1));
  return list;
}

Border to_border(nb::handle modes, nb::handle value) {
  Border border{.modes = {}};
  for (const nb::handle mode : modes) border.modes.push_back(to_enum(mode, Mode::wrap, "border"));
  if (!value.is_none()) border.value = to_scalar(value);
  return border;
}

Schedule to_schedule(nb::handle given) {
  Schedule schedule{to_enum(given.attr("strategy"), Strategy::automatic, "schedule"),
                    to_index(given.attr("tile"))};
  for (const nb::handle group : given.attr("groups")) {
    GroupSchedule& entry = schedule.groups.emplace_back();
    entry.tensor = nb::cast<std::string>(group.attr("tensor"));
    entry.tile = to_index(group.attr("tile"));
    entry.slide = nb::cast<std::optional<bool>>(group.attr("slide"));
    entry.streaming = nb::cast<std::optional<bool>>(group.attr("streaming"));
    entry.threads = nb::cast<int>(group.attr("threads"));
  }
  return schedule;
}

PlanOptions to_plan_options(nb::handle given) {
  PlanOptions options;
  options.schedule = to_schedule(given["schedule"]);
  options.threads = nb::cast<int>(given["threads"]);
  options.checked = nb::cast<bool>(given["checked"]);
  // Also for tiny arrays: code takes less time to generate than a function does to trace.
  options.codegen = nb::cast<bool>(given["codegen"]) ? Codegen::on : Codegen::off;
  options.layout = to_layout(given["layout"]);
  options.layouts = by_name(given["layouts"], to_layout);
  if (nb::cast<bool>(given["calls_python"])) options.target = target_for_python_kernels();
  return options;
}

nb::tuple from_index(const Index& index) {
  return tuple_of(index, [](std::int64_t entry) { return entry; });
}

nb::tuple from_box(const Box& box) {
  return tuple_of(box, [](Interval span) {
    return nb::handle(reinterpret_cast<PyObject*>(&PySlice_Type))(span.lo, span.hi);
  });
}

nb::tuple from_padding(const Padding& padding) {
  return tuple_of(padding,
                  [](Margin margin) { return nb::make_tuple(margin.before, margin.after); });
}

nb::tuple from_schedule(const Schedule& schedule) {
  const auto from_group = [](const GroupSchedule& group) {
    return nb::make_tuple(group.tensor, from_index(group.tile), group.slide, group.streaming,
                          group.threads);
  };
  return nb::make_tuple(name_of(schedule.strategy), from_index(schedule.tile),
                        tuple_of(schedule.groups, from_group));
}

}  // namespace mullion::python
