// floeline._native. Its types are in floeline/_native.pyi.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "cli/dispatch.h"
#include "cli/process.h"
#include "ctrl_c.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "data/write/row_output.h"
#include "io/local_storage.h"
#include "spark.h"

namespace floeline::python {
namespace {

/// A command line's words. They are bytes, since a file's name need not be UTF-8.
using Words = std::vector<nb::bytes>;

std::vector<const char*> command_line(const Words& words) {
  std::vector<const char*> line = {"floeline"};
  for (const nb::bytes& word : words) {
    line.push_back(word.c_str());
  }
  return line;
}

bool is_main_thread() {
  const nb::object threading = nb::module_::import_("threading");
  return threading.attr("current_thread")().is(threading.attr("main_thread")());
}

/// The Host through which commands call back into Python. The handles must outlive it.
app::Host host_of(nb::handle load, nb::handle spark, nb::handle take_result) {
  app::Host host{.load_python =
                     [load](const std::string& reference, const std::string& folder, bool runs_on_spark) {
                       return with_python("Loading " + reference, ErrorKind::Config, [&] {
                         return declaration_of(load(as_bytes(reference), as_bytes(folder), runs_on_spark));
                       });
                     },
                 .open_scheduler =
                     [spark] {
                       return with_python("Starting Spark", ErrorKind::Config,
                                          [&] { return open_scheduler(nb::borrow(spark)); });
                     }};
  if (take_result.is_none()) {
    host.take_traceback = [] {
      const nb::gil_scoped_acquire gil;
      try {
        return nb::cast<std::string>(nb::module_::import_("floeline._errors").attr("take_traceback")());
      } catch (const nb::python_error&) {
        // Ctrl-C can interrupt this call, and must not hide the original failure.
        return std::string();
      }
    };
  } else {
    host.take_result = [take_result](const std::string& text) {
      with_python("on_result", ErrorKind::Usage, [&] { take_result(as_bytes(text)); });
    };
  }
  return host;
}

int run_command(const Words& words, nb::handle load, nb::handle spark, nb::handle take_result, bool owns_process) {
  const std::vector<const char*> line = command_line(words);
  const app::Host host = host_of(load, spark, take_result);
  std::atomic<bool> was_interrupted = false;
  const CtrlC ctrl_c(was_interrupted, !owns_process && is_main_thread());
  const nb::gil_scoped_release released;
  return cli::run_command_line(line, host, owns_process ? cli::stop_on_signals(interrupt_processor) : was_interrupted);
}

nb::object open_rows(const Words& words) {
  struct Reading {
    std::unique_ptr<std::atomic<bool>> was_interrupted = std::make_unique<std::atomic<bool>>(false);
    exec::BatchStream batches;
    exec::Batch operator()() { return batches(); }
  };
  const std::vector<const char*> line = command_line(words);
  Reading reading;
  exec::RowStream rows;
  {
    const CtrlC ctrl_c(*reading.was_interrupted, is_main_thread());
    const nb::gil_scoped_release released;
    rows = cli::open_rows(line, *reading.was_interrupted);
  }
  reading.batches = std::move(rows.batches);
  return to_python({.schema = rows.schema, .batches = std::move(reading)});
}

/// Writes the rows to a Parquet file in Floeline's own Arrow types, since pyarrow cannot write all of Polars' types.
void save_parquet(nb::handle given, const nb::bytes& path) {
  constexpr int kNewestFormatVersion = 3;
  const std::string origin = "the data to load";
  exec::RowStream rows = from_python(given, origin);
  const std::string location = path.c_str();
  std::atomic<bool> was_interrupted = false;
  const CtrlC ctrl_c(was_interrupted, is_main_thread());
  const nb::gil_scoped_release released;
  const exec::RowSourcePtr source =
      data::conformed_rows(exec::share_stream(rows.schema, std::move(rows.batches), 1),
                           data::from_arrow(*rows.schema, kNewestFormatVersion), "Reading " + origin);
  io::LocalStorage storage;
  const auto file = storage.create(location);
  const auto output = data::open_row_output(data::RowFormat::Parquet, source->schema(), *file);
  exec::for_each_batch(*source, [&](const exec::Batch& batch) {
    if (was_interrupted) {
      throw Error(ErrorKind::Interrupted, "Stopped by a signal");
    }
    output->write(batch);
  });
  output->finish();
  file->finish();
}

}  // namespace
}  // namespace floeline::python

NB_MODULE(_native, module) {
  using namespace floeline::python;
  // At exit a user's variable may still hold Rows, which nanobind would report as a leak.
  nb::set_leak_warnings(false);
  translate_errors();
  bind_rows(module);
  bind_spark(module);
  module.attr("version") = FLOELINE_VERSION;
  module.def("run_command", run_command, nb::arg("words"), nb::arg("load"), nb::arg("spark").none(),
             nb::arg("take_result").none(), nb::arg("owns_process"));
  module.def("open_rows", open_rows, nb::arg("words"));
  module.def("save_parquet", save_parquet, nb::arg("rows"), nb::arg("path"));
}
