#include "spark.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "cluster/worker.h"
#include "maintenance/compaction/compaction_tasks.h"

namespace floeline::python {
namespace {

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::list list_of(std::span<const std::string> tasks) {
  nb::list list;
  for (const std::string& task : tasks) {
    list.append(as_bytes(task));
  }
  return list;
}

class SparkScheduler final : public cluster::Scheduler {
 public:
  explicit SparkScheduler(nb::object session)
      : python_(share(nb::module_::import_("floeline._spark").attr("Scheduler")(std::move(session)))) {}

  std::size_t start(const config::Spark& settings) override {
    return with_python("Starting Spark", ErrorKind::Config, [&] {
      return nb::cast<std::size_t>(python_->attr("start")(settings.conf, settings.task_memory_bytes));
    });
  }

  std::vector<std::string> run(const std::string& stage, const std::vector<std::string>& tasks,
                               const Progress& progress) override {
    const SharedObject job = with_python("Spark", ErrorKind::Transient,
                                         [&] { return share(python_->attr("submit")(stage, list_of(tasks))); });
    return await(*job, "Spark", ErrorKind::Transient, progress);
  }

  cluster::FrameResults call_with_frames(const cluster::FrameCall& call, const Progress& progress) override {
    cluster::FrameResults results;
    const SharedObject job = with_python(call.processor.name, ErrorKind::Input, [&] {
      nb::list inputs;
      for (const cluster::FrameCall::Input& input : call.inputs) {
        const exec::RowSourcePtr none = exec::rows_of(input.schema, {});
        inputs.append(nb::make_tuple(to_python({input.schema, exec::read_in_order(none)}), list_of(input.tasks)));
      }
      const nb::object planned =
          python_->attr("submit_frames")(call.processor.key, inputs, as_bytes(call.keeping_task));
      results.schema = from_python(planned[1], call.processor.name).schema;
      return share(planned[0]);
    });
    results.results = await(*job, call.processor.name, ErrorKind::Input, progress);
    return results;
  }

 private:
  static std::vector<std::string> await(const nb::object& job, const std::string& origin, ErrorKind kind,
                                        const Progress& progress) {
    try {
      while (!with_python(origin, kind, [&] { return nb::cast<bool>(job.attr("wait")()); })) {
        progress(with_python(origin, kind, [&] { return nb::cast<std::size_t>(job.attr("done")()); }));
      }
    } catch (const Error&) {
      with_python(origin, kind, [&] { job.attr("cancel")(); });
      throw;
    }
    return with_python(origin, kind, [&] {
      std::vector<std::string> results;
      for (const nb::handle result : job.attr("results")()) {
        results.emplace_back(view_of(nb::cast<nb::bytes>(result)));
      }
      return results;
    });
  }

  SharedObject python_;
};

/// A Worker in the real world. It has one thread, as Spark gives a task one core.
class Executor {
 public:
  /// The result, and for a failure its kind and message.
  using Outcome = std::tuple<nb::bytes, std::string, nb::bytes>;

  Executor(std::int64_t memory_bytes, std::string spill_dir, nb::object find_processor)
      : memory_(memory_bytes),
        worker_({clock_, random_, pool_, memory_, events_, never_stopped_, std::move(spill_dir), {}},
                {.kinds = {{maintenance::compacting::kCompactTask, maintenance::compacting::compact_task}},
                 .find_processor = [find = share(std::move(find_processor))](const std::string& key) {
                   return with_python("Loading a processor on an executor", ErrorKind::Config,
                                      [&] { return to_processor((*find)(key)); });
                 }}) {}

  Outcome run(const nb::bytes& task) {
    return outcome_of([&, bytes = view_of(task)] { return worker_.run(bytes); });
  }

  nb::object read(const nb::bytes& task) {
    exec::RowStream rows;
    {
      const std::string_view bytes = view_of(task);
      const nb::gil_scoped_release released;
      rows = worker_.read(bytes);
    }
    return to_python(std::move(rows));
  }

  Outcome keep(const nb::bytes& task, nb::handle rows) {
    exec::RowStream stream = from_python(rows, "Spark");
    return outcome_of([&, bytes = view_of(task)] { return worker_.keep(bytes, std::move(stream)); });
  }

 private:
  static Outcome outcome_of(const std::function<cluster::Worker::Outcome()>& work) {
    const auto [result, failure] = [&] {
      const nb::gil_scoped_release released;
      return work();
    }();
    return {as_bytes(result), std::string(failure ? to_string(failure->kind()) : ""),
            as_bytes(failure ? failure->message() : "")};
  }

  SystemClock clock_;
  SystemRandom random_;
  ThreadPool pool_{1};
  MemoryBudget memory_;
  Events events_;
  std::atomic<bool> never_stopped_ = false;
  cluster::Worker worker_;
};

}  // namespace

void bind_spark(nb::module_& module) {
  nb::class_<Executor>(module, "Executor")
      .def(nb::init<std::int64_t, std::string, nb::object>(), nb::arg("memory_bytes"), nb::arg("spill_dir"),
           nb::arg("find_processor"))
      .def("run", &Executor::run, nb::arg("task"))
      .def("read", &Executor::read, nb::arg("task"))
      .def("keep", &Executor::keep, nb::arg("task"), nb::arg("rows"));
}

std::unique_ptr<cluster::Scheduler> open_scheduler(nb::object session_or_none) {
  return std::make_unique<SparkScheduler>(std::move(session_or_none));
}

}  // namespace floeline::python
