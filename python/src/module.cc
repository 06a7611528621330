// floeline._native. Its types are in floeline/_native.pyi.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "cli/dispatch.h"
#include "cli/process.h"
#include "ctrl_c.h"
#include "session.h"
#include "spark.h"

namespace floeline::python {
namespace {

std::string take_traceback() {
  const nb::gil_scoped_acquire gil;
  try {
    return nb::cast<std::string>(nb::module_::import_("floeline._errors").attr("take_traceback")());
  } catch (const nb::python_error&) {
    // Ctrl-C can interrupt this call, and must not hide the original failure.
    return {};
  }
}

/// The words are bytes, since a file's name need not be UTF-8.
int run_command(const std::vector<nb::bytes>& words, nb::handle load, nb::handle spark, bool owns_process) {
  std::vector<const char*> line = {"floeline"};
  for (const nb::bytes& word : words) {
    line.push_back(word.c_str());
  }
  app::Host host = host_of(load, spark);
  host.take_traceback = take_traceback;
  std::atomic<bool> was_interrupted = false;
  const CtrlC ctrl_c(was_interrupted, !owns_process && is_main_thread());
  const nb::gil_scoped_release released;
  return cli::run_command_line(line, host, owns_process ? cli::stop_on_signals(interrupt_processor) : was_interrupted);
}

}  // namespace
}  // namespace floeline::python

NB_MODULE(_native, module) {
  using namespace floeline::python;
  // At exit a user's variable may still hold Rows, which nanobind would report as a leak.
  nb::set_leak_warnings(false);
  translate_errors();
  bind_rows(module);
  bind_session(module);
  bind_spark(module);
  module.attr("version") = FLOELINE_VERSION;
  module.def("run_command", run_command, nb::arg("words"), nb::arg("load"), nb::arg("spark").none(),
             nb::arg("owns_process"));
}
