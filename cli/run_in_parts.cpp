// `mullion run` with --box or --memory: the files are the sources and sinks of a stream.
#include <tbb/global_control.h>

#include <deque>
#include <mutex>
#include <optional>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/memory_budget.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "mullion/core/detail/memory.h"
#include "mullion/interop/tensor/pending_tensor.h"

namespace mullion::cli {
namespace {

// The files of a run. None is created until the stream has accepted its budget, and has a result.
class OutputSinks {
 public:
  explicit OutputSinks(const Outputs& outputs) : outputs_(outputs) {
    for (const OutputFile& file : outputs.files) {
      by_name[file.name] = &sinks_.emplace_back(*this, file);
    }
  }

  bool started() const { return started_; }

  void commit() {
    start();
    std::vector<detail::PendingFile*> files;
    files.reserve(sinks_.size());
    for (LateSink& sink : sinks_) files.push_back(sink.finish());
    detail::commit_together(files);
  }

  Sinks by_name;

 private:
  class LateSink final : public detail::PendingSink {
   public:
    LateSink(OutputSinks& all, const OutputFile& file)
        : PendingSink(file.path, file.type, file.shape, all.outputs_.options), all_(all) {}
    void write(const AnyView& from) override {
      all_.start();
      PendingSink::write(from);
    }

   private:
    OutputSinks& all_;
  };

  void start() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(started_, true)) outputs_.create_folders();
  }

  const Outputs& outputs_;
  std::deque<LateSink> sinks_;
  std::mutex mutex_;
  bool started_ = false;
};

}  // namespace

void run_in_parts(const Arguments& args) {
  std::optional<MemoryBudget> budget;
  if (args.memory) budget.emplace(*args.memory);
  Job job = load_job(args);
  const Outputs outputs(args, job.graph);
  std::vector<std::unique_ptr<Source>> files;
  Sources sources;
  for (const Value& input : job.graph.inputs()) {
    sources[input.name()] = files.emplace_back(job.inputs.source(input)).get();
  }
  const Plan planned = budget ? budget->plan(job.graph, job.options) : plan(job.graph, job.options);
  print_warnings(planned);
  OutputSinks sinks(outputs);

  Progress progress("Running");
  const std::int64_t overhead = budget ? budget->overhead(planned) : 0;
  const StreamOptions options = {
      .memory = budget ? budget->bytes() - overhead : detail::available_memory() / 2,
      .boxes = outputs.boxes,
      .progress = [&](double done) { progress.show(done); }};
  // Threads beyond the plan's would still start, and take memory.
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                    planned.threads());
  try {
    stream(planned, sources, sinks.by_name, options);
  } catch (const Error& error) {
    if (!budget || error.code() != ErrorCode::limit || sinks.started()) throw;
    detail::fail(error.code(), error.what(), "; --memory must also hold ",
                 detail::byte_size(overhead), " for the command itself");
  }
  sinks.commit();
}

}  // namespace mullion::cli
