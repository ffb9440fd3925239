// Plain values between the languages. A shape is a tuple, a box is a tuple of slices, and padding
// is a tuple of (before, after) pairs. Boxes come in as (start, stop) pairs.
#pragma once

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string>

#include "mullion/scheduler/plan_options.h"
#include "mullion/windows/access_window.h"
#include "mullion/windows/attributes.h"
#include "python/binding/interpreter.h"

namespace mullion::python {

template <class Range, class Convert>
nb::tuple tuple_of(const Range& range, const Convert& convert) {
  nb::list list;
  for (const auto& entry : range) list.append(convert(entry));
  return nb::tuple(list);
}

template <class T>
std::map<std::string, T> by_name(nb::handle dict, T (*convert)(nb::handle)) {
  std::map<std::string, T> map;
  for (const auto& [name, entry] : nb::cast<nb::dict>(dict)) {
    map.emplace(nb::cast<std::string>(name), convert(entry));
  }
  return map;
}

Index to_index(nb::handle integers);
Box to_box(nb::handle pairs);
Scalar to_scalar(nb::handle number);
Attribute to_attribute(nb::handle value, int depth = 0);
Border to_border(nb::handle modes, nb::handle value);
Schedule to_schedule(nb::handle schedule);
PlanOptions to_plan_options(nb::handle options);

nb::tuple from_index(const Index& index);
nb::tuple from_box(const Box& box);
nb::tuple from_padding(const Padding& padding);
nb::tuple from_schedule(const Schedule& schedule);

}  // namespace mullion::python
