#include "mullion/scheduler/streams/ends.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/parts/ports.h"

namespace mullion::detail {

struct ViewEndAccess {
  // The views of those ends that are of this class.
  template <class ViewEnd, class End>
  static std::vector<TensorView> views_among(const std::map<int, End*>& ends) {
    std::vector<TensorView> views;
    for (const auto& [tensor, end] : ends) {
      if (const auto* own = dynamic_cast<const ViewEnd*>(end))
        views.push_back({tensor, own->view_});
    }
    return views;
  }
};

namespace {

// `what` is "source" or "sink".
Channel channel_for(const PlanData& plan, int tensor, const Box& box, const StreamFormat& format,
                    const char* what) {
  const TensorInfo& info = plan.graph.tensors[tensor];
  const Shape shape = shape_of(box);
  Shape stated = format.shape;
  if (is_open(format) && shape.rank() > 0) stated[0] = shape[0];
  const auto refuse = [&](const auto&... why) {
    fail(ErrorCode::bad_binding, "the ", what, " of ", quote(info.name), why...);
  };
  if (stated != shape || !may_hold(format.type, info)) {
    refuse(" must be ", describe(info.type, shape), ", but is ",
           describe(format.type, format.shape));
  }
  const Shape block = format.block.rank() > 0 ? format.block : Shape::filled(shape.rank(), 0);
  if (block.rank() != shape.rank() ||
      std::any_of(block.begin(), block.end(), [](std::int64_t extent) { return extent < 0; })) {
    refuse(" has the block ", block, "; give none, or an extent of 0 or more for each axis");
  }
  if (format.memory_bytes < 0) refuse(" says that it holds ", format.memory_bytes, " bytes");
  const bool forwards = shape.rank() > 0 && (format.forwards || is_open(format));
  return {tensor, box, Channel::Kind::user, forwards, block};
}

// Each is called by one stage at a time only as long as it serves one tensor.
template <class End>
void expect_new(const std::map<int, End*>& ends, const End* end, const std::string& name,
                const char* what) {
  if (end == nullptr) fail(ErrorCode::bad_binding, "the ", what, " of ", quote(name), " is null");
  const auto is_same = [&](const auto& other) { return other.second == end; };
  const StreamFormat format = end->format();
  if ((format.forwards || is_open(format)) && std::any_of(ends.begin(), ends.end(), is_same)) {
    fail(ErrorCode::bad_binding, "the ", what, " of ", quote(name),
         " goes forwards, and so cannot serve another tensor too");
  }
}

// What the first results of the sinks need of each of the user's tensors.
std::vector<Demand> first_demand(const PlanData& parts, const GraphLists& graph,
                                 const RouteRequest& request, bool forwards) {
  std::vector<Demand> demand(graph.tensors.size());
  for (const Port& port : parts.outputs) {
    for (const Channel& sink : request.sinks) {
      if (sink.tensor != tensor_of(parts, port)) continue;
      Box box = sink.box;
      for (int axis = 0; axis < (forwards ? std::min(box.rank(), 1) : box.rank()); ++axis) {
        box[axis].lo += forwards ? 0 : box[axis].extent() / 2;
        box[axis].hi = box[axis].lo + 1;
      }
      demand[port.tensor] = box;
    }
  }
  return propagate_demand(graph, std::move(demand));
}

}  // namespace

// Going forwards, an op needs all the rows up to the last that it reads.
std::string most_demanding_op(const Plan& plan, const RouteRequest& request) {
  const GraphLists& graph = PlanAccess::data(plan).source.graph;
  const bool forwards = std::any_of(request.sources.begin(), request.sources.end(),
                                    [](const Channel& source) { return source.forwards; });
  const std::vector<Demand> demand = first_demand(plan_for_parts(plan), graph, request, forwards);
  const auto bytes = [&](const std::vector<int>& tensors) {
    double all = 0;
    for (const int tensor : tensors) {
      const TensorInfo& info = graph.tensors[tensor];
      if (!demand[tensor] || info.constant) continue;
      Box box = forwards ? box_of(info.shape) : *demand[tensor];
      if (forwards && box.rank() > 0) box[0].hi = (*demand[tensor])[0].hi;
      all = std::max(all, real(volume(box)) * size_of(info.type.dtype));
    }
    return all;
  };
  const Node* worst = nullptr;
  double most = 0;
  for (const auto& node : graph.nodes) {
    const double gives = bytes(node->outputs);
    const double times = gives > 0 ? bytes(node->inputs) / gives : 0;
    if (times > std::exchange(most, std::max(most, times))) worst = node.get();
  }
  return worst != nullptr ? describe(*worst, graph) : "the graph";
}

StreamEnds check_ends(const PlanData& plan, const Sources& sources, const Sinks& sinks,
                      const StreamOptions& options) {
  if (options.memory <= 0) {
    fail(ErrorCode::invalid_argument, "the memory of a stream must be positive, but is ",
         options.memory);
  }
  StreamEnds ends;
  for (const auto& [name, source] : sources) {
    const int tensor = input_named(plan, name);
    expect_new(ends.sources, source, name, "source");
    const StreamFormat format = source->format();
    ends.request.sources.push_back(
        channel_for(plan, tensor, box_of(plan.graph.tensors[tensor].shape), format, "source"));
    ends.sources[tensor] = source;
    ends.own_bytes = checked_add(ends.own_bytes, format.memory_bytes);
  }
  for (const Port& port : plan.inputs) {
    if (ends.sources.contains(port.tensor)) continue;
    fail(ErrorCode::bad_binding, "input ", describe(plan.graph.tensors[port.tensor]),
         " has no source");
  }
  for (const auto& [name, box] : options.boxes) {
    check_box(plan.graph.tensors[output_named(plan, name)], "output", box);
    if (sinks.contains(name)) continue;
    fail(ErrorCode::bad_binding, "output ", quote(name), " has a box, but no sink");
  }
  for (const auto& [name, sink] : sinks) {
    const int tensor = output_named(plan, name);
    expect_new(ends.sinks, sink, name, "sink");
    const StreamFormat format = sink->format();
    const Box box = options.boxes.contains(name) ? options.boxes.at(name)
                                                 : box_of(plan.graph.tensors[tensor].shape);
    const Channel channel = channel_for(plan, tensor, box, format, "sink");
    if (!is_empty(box)) ends.request.sinks.push_back(channel);
    ends.sinks[tensor] = sink;
    ends.own_bytes = checked_add(ends.own_bytes, format.memory_bytes);
  }
  check_results(plan, ViewEndAccess::views_among<ViewSink>(ends.sinks),
                ViewEndAccess::views_among<ViewSource>(ends.sources));
  ends.request.memory = options.memory - ends.own_bytes;
  ends.request.allow_spilling = options.allow_spilling;
  return ends;
}

void refuse_stream(const Plan& plan, const StreamEnds& ends, const StreamOptions& options,
                   std::int64_t bytes) {
  const bool ends_to_blame = ends.own_bytes > bytes;
  fail(ErrorCode::limit, "to stream ", most_demanding_op(plan, ends.request), " takes ",
       byte_size(checked_add(bytes, ends.own_bytes)), " of memory",
       ends_to_blame ? text(", of which the sources and sinks hold ", byte_size(ends.own_bytes))
                     : "",
       ", but the budget is ", byte_size(options.memory),
       options.allow_spilling ? "" : ", and spilling is not allowed");
}

}  // namespace mullion::detail
