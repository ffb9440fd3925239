#include "python/binding/plans.h"

#include <memory>

#include "mullion/core/detail/text.h"
#include "mullion/interop/file_streams.h"
#include "mullion/interop/plan_html.h"
#include "mullion/scheduler/measure.h"
#include "mullion/scheduler/tune.h"
#include "python/binding/arrays.h"
#include "python/binding/graphs.h"
#include "python/binding/runs.h"
#include "python/binding/values.h"

namespace mullion::python {
namespace {

// In the order of the fields of Python's TensorPlan. So are the next two.
nb::tuple from_tensor_plan(const TensorPlan& tensor) {
  return nb::make_tuple(tensor.name, from_dtype(tensor.type.dtype), from_index(tensor.shape),
                        tuple_of(tensor.valid.boxes(), from_box), tensor.valid.is_exact(),
                        tensor.required ? nb::object(from_box(*tensor.required)) : nb::none(),
                        from_padding(tensor.padding), from_padding(tensor.halo),
                        name_of(tensor.storage));
}

nb::tuple from_measurement(const Measurement& timed) {
  return nb::make_tuple(name_of(timed.strategy), timed.threads, timed.workspace_bytes,
                        timed.median_us, timed.roof_us);
}

nb::tuple from_tuning(const Tuning& tuning) {
  return nb::make_tuple(from_schedule(tuning.schedule), tuning.median_us, tuning.baseline_us,
                        tuning.trials);
}

void watch_progress(double /*done*/) { check_signals(); }

nb::tuple measure_plans(const nb::list& runners, double seconds, bool roof) {
  std::vector<Plan> plans;
  for (const nb::handle runner : runners) plans.push_back(nb::cast<const Runner&>(runner).plan());
  const std::vector<Measurement> results = [&] {
    const WithoutGil released;
    return measure(plans, {.seconds = seconds, .roof = roof, .progress = watch_progress});
  }();
  return tuple_of(results, from_measurement);
}

nb::tuple tune_graph(SharedGraph& shared, nb::handle options, double seconds) {
  const TuneOptions search{to_plan_options(options), seconds, watch_progress};
  ++shared.readers;
  const std::shared_ptr<SharedGraph> reading(&shared, [](SharedGraph* read) { --read->readers; });
  return from_tuning([&] {
    const WithoutGil released;
    return tune(shared.graph, search);
  }());
}

nb::dict required_boxes(const Runner& runner, const nb::dict& outputs) {
  nb::dict required;
  for (const auto& [name, boxes] : runner.plan().required(by_name(outputs, to_box))) {
    required[nb::cast(name)] = tuple_of(boxes, from_box);
  }
  return required;
}

template <auto property>
auto of_plan(const Runner& runner) {
  return (runner.plan().*property)();
}

}  // namespace

void bind_plans(nb::module_& module) {
  nb::class_<Runner>(module, "Plan")
      .def("__init__",
           [](Runner* self, const SharedGraph& shared, nb::handle options) {
             new (self) Runner(plan(shared.graph, to_plan_options(options)));
           })
      .def("run", &Runner::run)
      .def("run_part", &Runner::run_part)
      .def("stream", run_stream)
      .def("required", required_boxes)
      .def("tensor",
           [](const Runner& self, std::string name) {
             return from_tensor_plan(self.plan().tensor(std::move(name)));
           })
      .def("schedule", [](const Runner& self) { return from_schedule(self.plan().schedule()); })
      .def("text", [](const Runner& self) { return detail::text(self.plan()); })
      .def("html", [](const Runner& self,
                      const SharedGraph& shared) { return plan_html(shared.graph, self.plan()); })
      .def("inputs", of_plan<&Plan::inputs>)
      .def("outputs", of_plan<&Plan::outputs>)
      .def("workspace_bytes", of_plan<&Plan::workspace_bytes>)
      .def("bytes_copied", of_plan<&Plan::bytes_copied>)
      .def("threads", of_plan<&Plan::threads>)
      .def("warnings", of_plan<&Plan::warnings>)
      .def("code", of_plan<&Plan::code>);
  module.def("describe_file", [](const std::filesystem::path& path) {
    const StreamFormat format = FileSource(path).format();
    return nb::make_tuple(from_index(format.shape), from_dtype(format.type.dtype));
  });
  module.def("measure", measure_plans);
  module.def("tune", tune_graph);
}

}  // namespace mullion::python
