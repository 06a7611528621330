#pragma once

// Converts rows, errors and processors between C++ and Python. Each function needs the GIL unless it says otherwise.

#include <memory>
#include <string>

#include <nanobind/nanobind.h>

#include "app/host.h"
#include "base/error.h"

namespace floeline::python {

namespace nb = nanobind;

/// A Python object that any thread may copy or drop, with or without the GIL.
using SharedObject = std::shared_ptr<const nb::object>;
SharedObject share(nb::object object);

inline nb::bytes as_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

/// Wraps the rows as a `floeline.Rows`, which has `__arrow_c_stream__`.
nb::object to_python(exec::RowStream rows);

/// The rows of anything with `__arrow_c_stream__`. Read them without the GIL. `origin` names it in errors.
exec::RowStream from_python(nb::handle rows, const std::string& origin);

/// KeyboardInterrupt becomes Interrupted, and a `floeline.Error` keeps its kind. Any other exception gets `kind`, and
/// the message "`origin` raised …". The exception is kept, to be shown or raised when this thread's command fails.
Error to_error(const nb::python_error& exception, const std::string& origin, ErrorKind kind = ErrorKind::Input);

/// Calls into Python from native work, taking the GIL.
template <typename Action>
auto with_python(const std::string& origin, ErrorKind kind, const Action& action) {
  const nb::gil_scoped_acquire gil;
  try {
    return action();
  } catch (const nb::python_error& exception) {
    throw to_error(exception, origin, kind);
  }
}

/// The processor that a `floeline._processor.Loaded` describes. Its `transform` takes the GIL itself.
app::LoadedProcessor declaration_of(nb::handle loaded);
std::shared_ptr<const exec::Processor> to_processor(nb::handle loaded);

/// The Host through which commands call back into Python. `spark` is a session or None.
app::Host host_of(nb::handle load, nb::handle spark);

bool is_main_thread();

/// Raises KeyboardInterrupt in a processor, if one is running. Safe in a signal handler, without the GIL.
void interrupt_processor();

/// Registers a translator, so that an Error thrown by a bound function is raised as `floeline.Error`.
void translate_errors();
void bind_rows(nb::module_& module);

}  // namespace floeline::python
