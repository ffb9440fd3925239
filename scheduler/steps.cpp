// The plan's steps, as the plain values of steps.h.
#include <sstream>

#include "mullion/scheduler/loops/loop_plan.h"
#include "mullion/scheduler/run/plan_data.h"

namespace mullion {
namespace detail {
namespace {

// The ops' names, each once in a row: "sub+mul+add".
StagePlan stage_plan(const PlanData& plan, std::span<const Node* const> nodes) {
  StagePlan stage;
  const std::string* last = nullptr;
  for (const Node* node : nodes) {
    const bool repeated =
        last != nullptr && *last == node->op && std::holds_alternative<Move>(node->body);
    if (!repeated) stage.op += (last != nullptr ? "+" : "") + node->op;
    last = &node->op;
    for (const int output : node->outputs) stage.tensors.push_back(plan.graph.tensors[output].name);
  }
  return stage;
}

void add_loop_figures(const LoopPlan& loop, StepPlan& result) {
  const GraphLists& body = loop.iteration().body;
  result.computes = true;
  result.window = box_of(body.tensors[body.inputs[0]].shape);
  result.threads = loop.threads;
  result.time_steps = loop.blocking ? loop.blocking->steps : 1;
  if (loop.blocking) result.tile = loop.blocking->block();
}

StepPlan step_plan(const PlanData& plan, const Step& step, int wave) {
  StepPlan result;
  for (const int output : step.outputs) result.outputs.push_back(plan.graph.tensors[output].name);
  result.tiles = step.tiles;
  result.wave = wave;
  result.threads = step.threads;
  result.streaming = step.streaming;
  result.scratch_bytes = step.scratch_bytes;
  const auto* tiled = std::get_if<TiledStep>(&step.work);
  if (tiled == nullptr) {
    result.stages.push_back(stage_plan(plan, step.nodes));
    if (const auto* loop = std::get_if<LoopStep>(&step.work)) {
      add_loop_figures(*loop->plan, result);
      return result;
    }
    const auto* copy = std::get_if<CopyStep>(&step.work);
    result.skipped_in_place = copy != nullptr && copy->skip_if_same;
    result.window = copy != nullptr ? copy->job.transfers()[0].box
                                    : plan.roots[std::get<OffsetStep>(step.work).root].box;
    return result;
  }
  result.computes = true;
  result.window = tiled->window;
  result.tile = tiled->tile;
  result.slide = tiled->slide_axis >= 0;
  for (const Stage& stage : tiled->stages) {
    std::vector<const Node*> nodes;
    for (const auto& part : stage.node->parts) nodes.push_back(part.get());
    if (nodes.empty()) nodes.push_back(stage.node);
    result.stages.push_back(stage_plan(plan, nodes));
    result.stages.back().generated = stage.generated;
  }
  return result;
}

}  // namespace
}  // namespace detail

std::vector<StepPlan> Plan::steps() const {
  std::vector<StepPlan> steps;
  for (int wave = 0; wave < std::ssize(data_->waves); ++wave) {
    for (int step = data_->waves[wave].first; step < data_->waves[wave].end; ++step) {
      steps.push_back(detail::step_plan(*data_, data_->steps[step], wave));
    }
  }
  return steps;
}

std::string Plan::code() const {
  std::ostringstream out;
  const std::vector<detail::TensorInfo>& tensors = data_->graph.tensors;
  for (const detail::Step& step : data_->steps) {
    if (const auto* loop = std::get_if<detail::LoopStep>(&step.work)) {
      out << "The body of " << loop->plan->name << ":\n" << loop->plan->step.code();
    }
    const auto* tiled = std::get_if<detail::TiledStep>(&step.work);
    if (tiled == nullptr) continue;
    for (const detail::Stage& stage : tiled->stages) {
      const detail::Node& node = *stage.node;
      const auto* compute = std::get_if<detail::Compute>(&node.body);
      if (compute == nullptr || !compute->expression) continue;
      out << "Step " << &step - data_->steps.data();
      for (const auto& [word, ids] :
           {std::pair(" out", &node.outputs), std::pair(" in", &node.inputs)}) {
        for (std::size_t k = 0; k < ids->size(); ++k)
          out << ',' << word << k << " is " << describe(tensors[(*ids)[k]]);
      }
      detail::print_loops(out << ":\n", *compute, stage.window, stage.loops);
      out << '\n';
    }
  }
  return out.str();
}

std::vector<CopyPlan> Plan::copies() const {
  std::vector<CopyPlan> copies;
  for (const auto& [tensor, bytes, reason, step] : data_->copies) {
    copies.push_back({data_->graph.tensors[tensor].name, bytes, reason, step});
  }
  return copies;
}

std::vector<BufferPlan> Plan::buffers() const {
  std::vector<BufferPlan> buffers;
  for (const auto& [tensor, offset, bytes, first, last] : data_->buffers) {
    buffers.push_back({data_->graph.tensors[tensor].name, offset, bytes, first, last});
  }
  return buffers;
}

}  // namespace mullion
