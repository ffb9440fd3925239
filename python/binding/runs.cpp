#include "python/binding/runs.h"

#include <ctime>
#include <thread>
#include <utility>

#include "mullion/core/detail/overlap.h"
#include "mullion/interop/file_streams.h"
#include "mullion/scheduler/stream.h"
#include "python/binding/arrays.h"
#include "python/binding/values.h"

namespace mullion::python {
namespace {

// Lets Ctrl-C stop a run. The thread that called takes tiles like any other, and between two of
// them it visits the interpreter about ten times a second.
class SignalWatch final : public Observer {
 public:
  void tile_begin(int /*step*/, int /*worker*/, std::int64_t /*tile*/) override { look(); }
  void loop_progress(int /*step*/, std::int64_t /*done*/, std::int64_t /*count*/) override {
    look();
  }

 private:
  void look() {
    if (std::this_thread::get_id() != caller_ || milliseconds() - last_ < 100) return;
    check_signals();
    last_ = milliseconds();
  }

  static std::int64_t milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  }

  std::thread::id caller_ = std::this_thread::get_id();
  std::int64_t last_ = milliseconds();
};

// An executor whose run throws is dropped.
template <class Entry, class Make, class Use>
void with_idle(std::vector<Entry>& idle, const Make& make, const Use& use) {
  if (idle.empty()) idle.push_back(make());
  Entry entry = std::move(idle.back());
  idle.pop_back();
  use(entry);
  idle.push_back(std::move(entry));
}

void run_released(auto& executor, std::span<const Binding> all, std::size_t inputs,
                  Observer* observer = nullptr) {
  const WithoutGil released;
  executor.run(all.first(inputs), all.subspan(inputs), {.observer = observer});
}

StreamFormat to_format(nb::handle entry) {
  return {.type = to_dtype(entry[0]), .shape = to_index(entry[1]), .block = to_index(entry[2])};
}

class SlicedSource final : public Source {
 public:
  explicit SlicedSource(nb::handle entry) : format_(to_format(entry)), read_(entry[3]) {}
  StreamFormat format() const override { return format_; }
  void read(const AnyView& into) override {
    const WithGil gil;
    copy_from_array(into, call(read_, nb::make_tuple(from_box(into.box()))));
  }

 private:
  StreamFormat format_;
  nb::object read_;
};

class SlicedSink final : public Sink {
 public:
  explicit SlicedSink(nb::handle entry) : format_(to_format(entry)), write_(entry[3]) {}
  StreamFormat format() const override { return format_; }
  void write(const AnyView& from) override {
    const WithGil gil;
    call(write_, nb::make_tuple(from_box(from.box()), copy_to_array(from)));
  }

 private:
  StreamFormat format_;
  nb::object write_;
};

std::unique_ptr<Source> to_source(nb::handle entry) {
  if (is_array(entry)) return std::make_unique<ViewSource>(to_view(entry));
  if (PyCallable_Check(entry[3].ptr()) != 0) return std::make_unique<SlicedSource>(entry);
  const StreamFormat format = to_format(entry);
  return std::make_unique<FileSource>(nb::cast<std::filesystem::path>(entry[3]), format.type,
                                      format.shape);
}

std::unique_ptr<Sink> to_sink(nb::handle entry) {
  if (is_array(entry)) return std::make_unique<ViewSink>(to_view(entry));
  if (PyCallable_Check(entry[3].ptr()) != 0) return std::make_unique<SlicedSink>(entry);
  const StreamFormat format = to_format(entry);
  return std::make_unique<FileSink>(nb::cast<std::filesystem::path>(entry[3]), format.type,
                                    format.shape);
}

// The sources or the sinks of a stream.
template <class End>
struct StreamEnds {
  StreamEnds(const nb::dict& entries, std::unique_ptr<End> (*open)(nb::handle)) {
    for (const auto& [name, entry] : entries) {
      by_name[nb::cast<std::string>(name)] = owned.emplace_back(open(entry)).get();
    }
  }

  std::vector<std::unique_ptr<End>> owned;
  std::map<std::string, End*> by_name;
};

// No file is replaced until all are whole.
void commit_files(const Sinks& sinks) {
  for (const auto stage : {&FileSink::finish, &FileSink::commit}) {
    for (const auto& [name, sink] : sinks) {
      if (auto* file = dynamic_cast<FileSink*>(sink)) (file->*stage)();
    }
  }
}

}  // namespace

Runner::Runner(const Plan& plan) : plan_(plan) {
  for (const std::string& name : plan.outputs()) outputs_.push_back(plan.tensor(name));
  const std::vector<std::string> inputs = plan.inputs();
  for (const TensorPlan& output : outputs_) {
    taken_over_.push_back(std::ranges::find(inputs, output.base) - inputs.begin());
  }
}

// Other than by taking over a donated one.
bool Runner::overwrites_input(std::span<const Binding> all, std::size_t inputs) const {
  for (std::size_t k = 0; inputs + k < all.size(); ++k) {
    const AnyView& out = all[inputs + k].view();
    for (std::size_t input = 0; input < inputs; ++input) {
      const AnyView& in = all[input].view();
      const bool is_same = in.data() == out.data() && in.strides() == out.strides();
      if (!(is_same && taken_over_.at(k) == input) && detail::overlap(in, out)) return true;
    }
  }
  return false;
}

Runner::Worker Runner::make_worker() const {
  Tensor memory(DType::u8, {std::max<std::int64_t>(plan_.workspace_bytes(), 1)});
  Executor executor(plan_, {static_cast<std::byte*>(memory.view().mutable_data()),
                            static_cast<std::size_t>(plan_.workspace_bytes())});
  return {tensor_to_array(std::move(memory)), std::move(executor)};
}

nb::tuple Runner::run(const nb::tuple& arguments, const nb::tuple& outputs) {
  const auto allocate = [](const TensorPlan& out) { return new_array(out.type.dtype, out.shape); };
  nb::tuple results = outputs.empty() ? tuple_of(outputs_, allocate) : outputs;
  Loan loan;
  std::vector<Binding> bindings;
  bindings.reserve(arguments.size() + results.size());
  for (const nb::handle argument : arguments) {
    if (is_array(argument)) bindings.emplace_back(loan.add(argument));
  }
  const std::size_t inputs = bindings.size();
  for (const nb::handle array : results) bindings.emplace_back(loan.add(array));
  if (!outputs.empty() && overwrites_input(bindings, inputs)) {
    const nb::tuple apart = run(arguments, nb::tuple());
    for (std::size_t k = 0; k < outputs.size(); ++k) copy_from_array(to_view(outputs[k]), apart[k]);
    return results;
  }
  with_idle(
      idle_, [&] { return make_worker(); },
      [&](Worker& worker) {
        loan.add(worker.workspace);
        SignalWatch watch;
        run_released(worker.executor, bindings, inputs, &watch);
      });
  return results;
}

void Runner::run_part(const nb::list& inputs, const nb::list& outputs) {
  Loan loan;
  std::vector<Binding> bindings;
  for (const nb::list& entries : {inputs, outputs}) {
    for (const nb::handle entry : entries) {
      bindings.emplace_back(nb::cast<std::string>(entry[0]),
                            loan.add(entry[2]).placed_at(to_index(entry[1])));
    }
  }
  const std::size_t count = inputs.size();
  with_idle(
      idle_parts_, [&] { return PartExecutor(plan_); },
      [&](PartExecutor& executor) { run_released(executor, bindings, count); });
}

nb::tuple run_stream(const Runner& runner, const nb::dict& sources, const nb::dict& sinks,
                     const nb::dict& given) {
  const StreamEnds<Source> from(sources, to_source);
  const StreamEnds<Sink> to(sinks, to_sink);
  StreamOptions options;
  options.memory = nb::cast<std::int64_t>(given["memory"]);
  options.spill_folder = nb::cast<std::string>(given["spill_folder"]);
  options.boxes = by_name(given["boxes"], to_box);
  const nb::object progress = given["progress"];
  options.progress = [&](double done) {
    check_signals();
    const WithGil gil;
    if (!progress.is_none()) call(progress, nb::make_tuple(done));
  };
  const StreamReport report = [&] {
    const WithoutGil released;
    const StreamReport done = stream(runner.plan(), from.by_name, to.by_name, options);
    commit_files(to.by_name);
    return done;
  }();
  return nb::make_tuple(report.parts, report.passes, report.memory_bytes, report.spilled_bytes);
}

}  // namespace mullion::python
