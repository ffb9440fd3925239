// `mullion run`. It refuses all that it can before it creates anything, and replaces no file until
// every output, and the trace, is written in full.
#include <sys/resource.h>

#include <deque>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "mullion/core/detail/memory.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tensor/pending_tensor.h"
#include "mullion/interop/trace.h"
#include "mullion/scheduler/measure/workbench.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::cli {
namespace {

// Large .npy outputs are mapped files, which need no memory.
double memory_needed(const Plan& plan, const Outputs& outputs) {
  auto bytes = static_cast<double>(plan.workspace_bytes());
  for (const OutputFile& file : outputs.files) {
    const double size = detail::tensor_bytes(plan.tensor(file.name));
    if (size < detail::map_threshold || !detail::names_npy(file.path)) bytes += size;
  }
  return bytes;
}

// Each large or streamed file holds a descriptor until it is finished.
void allow_many_files() {
  rlimit limit = {};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// The memory of one run: the outputs' files, and each input in a form that the plan accepts.
class RunMemory {
 public:
  RunMemory(const Plan& plan, const Outputs& wanted) {
    for (const OutputFile& file : wanted.files) {
      const TensorPlan output = plan.tensor(file.name);
      const AnyView view =
          writers.emplace_back(file.path, file.type, file.shape, wanted.options).view();
      outputs.emplace_back(view);
      if (!output.base.empty()) heirs_.emplace(output.base, view);
    }
  }

  void bind(const detail::TensorInfo& input, const AnyView& loaded) {
    const bool dense = loaded.strides() == dense_strides(input.shape);
    const auto heir = heirs_.find(input.name);
    AnyView view = loaded;
    if (input.donated && heir != heirs_.end() && heir->second.type() == input.type &&
        heir->second.shape() == input.shape) {
      copy(view = heir->second, loaded);
    } else if (!dense || (input.donated && !loaded.is_writable())) {
      const std::shared_ptr<void>& memory = copies_.emplace_back(
          detail::allocate_or_spill(detail::dense_bytes(input.type.dtype, input.shape)));
      copy(view = AnyView(memory.get(), input.type, input.shape), loaded);
    }
    inputs.emplace_back(view);
  }

  std::deque<detail::PendingTensor> writers;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;

 private:
  std::vector<std::shared_ptr<void>> copies_;
  std::map<std::string, AnyView> heirs_;  // By donated input, the output that takes it over.
};

void execute(const Plan& plan, const RunMemory& memory, std::optional<Trace>& trace) {
  Progress progress("Running");
  RunProgress shown(plan, progress);
  Observer* observer = progress.visible() ? &shown : nullptr;
  Executor(plan).run(memory.inputs, memory.outputs, {trace ? &*trace : observer});
}

// The trace comes last, since what is written to a stream cannot be taken back.
void write_results(const Arguments& args, RunMemory& memory, const std::optional<Trace>& trace) {
  std::vector<detail::PendingFile*> files;
  files.reserve(memory.writers.size() + 1);
  for (detail::PendingTensor& writer : memory.writers) files.push_back(writer.finish());
  std::optional<detail::PendingFile> trace_file;
  if (trace && args.trace) {
    const std::filesystem::path path = *args.trace;
    detail::with_path(path, [&] {
      files.push_back(&trace_file.emplace(path));
      detail::append_trace(*files.back(), *trace);
    });
  }
  detail::commit_together(files);
}

}  // namespace

void run_command(const Arguments& args) {
  allow_many_files();
  if (args.runs_in_parts()) return run_in_parts(args);
  Job job = load_job(args);
  const Outputs outputs(args, job.graph);
  const std::vector<Value> inputs = job.graph.inputs();
  std::vector<Tensor> loaded;
  loaded.reserve(inputs.size());
  for (const Value& input : inputs) loaded.push_back(job.inputs.load(input));
  const Plan planned = plan(job.graph, job.options);
  print_warnings(planned);
  detail::expect_memory(memory_needed(planned, outputs));

  outputs.create_folders();
  RunMemory memory(planned, outputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    memory.bind(detail::GraphAccess::info(inputs[i]), loaded[i].view());
  }
  std::optional<Trace> trace;
  if (args.trace) trace.emplace(planned);
  execute(planned, memory, trace);
  write_results(args, memory, trace);
}

}  // namespace mullion::cli
