#include "python/binding/graphs.h"

#include <memory>
#include <stdexcept>
#include <utility>

#include "mullion/interop/graph_file.h"
#include "mullion/interop/onnx.h"
#include "mullion/interop/schedule_file.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/iterate.h"
#include "mullion/kernels/sampling.h"
#include "mullion/windows/apply.h"
#include "python/binding/arrays.h"
#include "python/binding/values.h"

namespace mullion::python {
namespace {

using Values = std::vector<Value>;
using Path = std::filesystem::path;

nb::tuple describe_field(const detail::OpField& field) {
  const auto from_default = []<class T>(T value) {
    if constexpr (std::is_convertible_v<T, Attribute> && !std::is_null_pointer_v<T>) {
      return nb::cast(value);
    } else {
      return nb::object(nb::none());
    }
  };
  return nb::make_tuple(field.name, field.kind, field.is_required(),
                        std::visit(from_default, field.fallback));
}

nb::tuple describe_ops() {
  return tuple_of(detail::built_in_ops(), [](const detail::BuiltInOp& op) {
    return nb::make_tuple(op.name, op.inputs, tuple_of(op.fields, describe_field), op.doc,
                          op.gives_list);
  });
}

Values add_named_op(SharedGraph& self, std::string_view op, const Values& inputs,
                    const nb::dict& fields) {
  Attributes attributes;
  for (const auto& [name, value] : fields) {
    attributes.emplace_back(nb::cast<std::string>(name), to_attribute(value));
  }
  return detail::apply_built_in(op, inputs, std::move(attributes), {}, &self.edit());
}

Value add_input(SharedGraph& self, std::string name, nb::handle dtype, nb::handle shape,
                nb::handle valid, bool donate, nb::handle quant) {
  Type type = to_dtype(dtype);
  if (!quant.is_none()) {
    type = {type.dtype, {nb::cast<double>(quant[0]), nb::cast<std::int64_t>(quant[1])}};
  }
  InputOptions options{.donate = donate};
  if (!valid.is_none()) options.valid = to_box(valid);
  const Shape extents = to_index(shape);
  return self.edit().input(std::move(name), type, extents, options);
}

// Each entry is None for the whole axis, or (scale, offset, size).
AccessWindow to_window(nb::handle entries) {
  AccessWindow window;
  for (const nb::handle entry : entries) {
    const Index at = entry.is_none() ? Index{} : to_index(entry);
    window.push_back(entry.is_none() ? AxisWindow::whole()
                                     : AxisWindow{.scale = at[0], .offset = at[1], .size = at[2]});
  }
  return window;
}

// The function takes the tile and the inputs' arrays, and returns an array for each output.
void run_python_tile(nb::handle function, const Call& tile) {
  const WithGil gil;
  const nb::object results =
      call(function, nb::make_tuple(from_box(tile.tile), tuple_of(tile.inputs, show)));
  for (std::size_t k = 0; k < tile.outputs.size(); ++k) {
    copy_from_array(tile.outputs[k], results[k]);
  }
}

// A kernel's last copy may go on any thread.
std::shared_ptr<PyObject> share_object(nb::handle object) {
  return {nb::borrow(object).release().ptr(), [](PyObject* held) {
            if (Py_IsInitialized() == 0) return;
            const WithGil gil;
            Py_DECREF(held);
          }};
}

Values add_kernel(SharedGraph& self, const Values& inputs, nb::handle function, nb::handle spec) {
  Kernel kernel;
  kernel.name = nb::cast<std::string>(spec["name"]);
  for (const nb::handle read : nb::object(spec["reads"])) {
    kernel.reads.push_back({to_window(read[0]), to_border(read[1], read[2])});
  }
  for (const nb::handle write : nb::object(spec["writes"])) {
    kernel.writes.push_back({to_dtype(write[0]), to_index(write[1]), to_window(write[2])});
  }
  kernel.domain = to_index(spec["domain"]);
  kernel.options.step = to_index(spec["step"]);
  kernel.options.max_tile = to_index(spec["max_tile"]);
  kernel.options.unsplit_axes = nb::cast<std::vector<int>>(spec["unsplit_axes"]);
  kernel.options.serial = nb::cast<bool>(spec["serial"]);
  kernel.options.cost = nb::cast<double>(spec["cost"]);
  kernel.run = [held = share_object(function)](const Call& tile) {
    run_python_tile(held.get(), tile);
  };
  self.edit();
  return mullion::apply(std::move(kernel), inputs, {});
}

// `body` takes a list of values and returns one. `until`, if it is not None, takes two and returns
// a value, and then the last result is the number of steps.
Values add_loop(SharedGraph& self, const Values& state, nb::handle count, nb::handle body,
                nb::handle until, std::int64_t every) {
  const detail::LoopFunction<Values> step = [&](const Values& before) {
    Values after = nb::cast<Values>(call(body, nb::make_tuple(before)));
    self.edit();
    return after;
  };
  const detail::LoopCondition<Values> done = [&](const Values& before, const Values& after) {
    Value holds = nb::cast<Value>(call(until, nb::make_tuple(before, after)));
    self.edit();
    return holds;
  };
  const auto steps = nb::isinstance<Value>(count) ? detail::TensorOrNumber(nb::cast<Value>(count))
                                                  : detail::TensorOrNumber(to_scalar(count));
  auto made = detail::apply_iterate(state, steps, step, until.is_none() ? nullptr : &done, every);
  if (!until.is_none()) made.state.push_back(made.steps);
  return made.state;
}

// The functions of C++ that are made of several ops, so that both languages build the same graph.
void bind_compound_ops(nb::class_<SharedGraph>& graph) {
  static constexpr auto options = [](nb::handle given) {
    return WarpOptions{nb::cast<int>(given[0]),
                       nb::cast<bool>(given[1]) ? Interpolation::linear : Interpolation::nearest,
                       to_border(given[2], given[3])};
  };
  graph.def("warp", [](SharedGraph& self, const Value& x, nb::handle matrix, nb::handle sizes,
                       nb::handle given) {
    self.edit();
    return nb::isinstance<Value>(matrix)
               ? warp(x, nb::cast<Value>(matrix), to_index(sizes), options(given))
               : warp(x, nb::cast<std::vector<double>>(matrix), to_index(sizes), options(given));
  });
  graph.def("crop_and_resize", [](SharedGraph& self, const Value& x, const Value& box,
                                  nb::handle sizes, nb::handle given) {
    self.edit();
    const WarpOptions same = options(given);
    return crop_and_resize(x, box, to_index(sizes), {same.axis, same.mode, same.border});
  });
  graph.def("histogram",
            [](SharedGraph& self, const Value& x, std::int64_t bins, double low, double high) {
              self.edit();
              return histogram(x, bins, low, high);
            });
}

#ifdef MULLION_HAS_ONNX

void bind_onnx(nb::module_& module) {
  module.def("load_onnx", [](const Path& path, const nb::dict& shapes, const nb::dict& values) {
    OnnxOptions options;
    options.shapes.merge(by_name(shapes, to_index));
    options.values.merge(by_name(values, to_view));
    return SharedGraph{load_onnx(path, options)};
  });
  module.def("apply_onnx", [](SharedGraph& shared, const Path& path, const Values& inputs) {
    shared.edit();
    return apply_onnx(path, inputs);
  });
}

#else

void bind_onnx(nb::module_& module) {
  for (const char* name : {"load_onnx", "apply_onnx"}) {
    module.def(name, [](const nb::args& /*args*/) {
      throw Error(ErrorCode::unsupported, "this build of Mullion has no ONNX importer");
    });
  }
}

#endif

void bind_files(nb::module_& module, nb::class_<SharedGraph>& graph) {
  module.def("load_graph", [](const Path& path, const nb::dict& shapes) {
    return SharedGraph{load_graph(path, by_name(shapes, to_index))};
  });
  module.def("parse_graph", [](std::string_view json, const nb::dict& shapes) {
    return SharedGraph{parse_graph(json, by_name(shapes, to_index))};
  });
  bind_onnx(module);
  graph.def("save", [](const SharedGraph& self, const Path& path) { save_graph(path, self.graph); })
      .def("to_json", [](const SharedGraph& self) { return to_json(self.graph); })
      .def("load_schedule",
           [](const SharedGraph& self, const Path& path) {
             return from_schedule(load_schedule(path, self.graph));
           })
      .def("save_schedule", [](const SharedGraph& self, const Path& path, nb::handle schedule) {
        save_schedule(path, to_schedule(schedule), self.graph);
      });
}

void bind_op_table(nb::module_& module) {
  using enum detail::FieldKind;
  nb::enum_<detail::FieldKind>(module, "FieldKind")
      .value("flag", flag)
      .value("integer", integer)
      .value("number", number)
      .value("operand", operand)
      .value("word", word)
      .value("dtype", dtype)
      .value("integers", integers)
      .value("numbers", numbers)
      .value("bounds", bounds)
      .value("margins", margins)
      .value("modes", modes)
      .value("weights", weights)
      .value("graph", graph);
  module.def("ops", describe_ops);
}

}  // namespace

Graph& SharedGraph::edit() {
  if (readers > 0) throw std::runtime_error("a graph cannot change while it is being tuned");
  return graph;
}

void bind_graphs(nb::module_& module) {
  bind_op_table(module);
  nb::class_<Value>(module, "Value")
      .def_prop_ro("name", &Value::name)
      .def_prop_ro("dtype", [](const Value& self) { return from_dtype(self.type().dtype); })
      .def_prop_ro("shape", [](const Value& self) { return from_index(self.shape()); });

  nb::class_<SharedGraph> graph(module, "Graph");
  graph.def(nb::init<>())
      .def("input", add_input, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg().none())
      .def("constant",
           [](SharedGraph& self, std::string name, nb::handle array) {
             return self.edit().constant(std::move(name), to_view(array));
           })
      .def("output",
           [](SharedGraph& self, const Value& value, std::optional<std::string> name) {
             return name ? self.edit().output(*name, value) : self.edit().output(value);
           })
      .def("rename",
           [](SharedGraph& self, const Value& value, std::string name) {
             self.edit();
             value.named(std::move(name));
           })
      .def("apply", add_named_op)
      .def("kernel", add_kernel)
      .def("iterate", add_loop, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("inputs", [](const SharedGraph& self) { return self.graph.inputs(); })
      .def("outputs", [](const SharedGraph& self) { return self.graph.outputs(); })
      .def("values", [](const SharedGraph& self) { return self.graph.values(); })
      .def("value",
           [](const SharedGraph& self, std::string_view name) { return self.graph.value(name); });
  bind_compound_ops(graph);
  bind_files(module, graph);
}

}  // namespace mullion::python
