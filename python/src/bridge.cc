#include "bridge.h"

#include <atomic>

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "floeline/results.h"
#include "spark.h"

namespace floeline::python {
namespace {

using Texts = std::vector<std::string>;

std::atomic<int> running_processors = 0;

struct RunningProcessor {
  RunningProcessor() { ++running_processors; }
  ~RunningProcessor() { --running_processors; }
  RunningProcessor(const RunningProcessor&) = delete;
  RunningProcessor& operator=(const RunningProcessor&) = delete;
};

nb::object errors_function(const char* name) { return nb::module_::import_("floeline._errors").attr(name); }

ErrorKind kind_named(std::string_view name, ErrorKind otherwise) {
  for (int kind = 0; kind <= std::to_underlying(ErrorKind::Interrupted); ++kind) {
    if (to_string(static_cast<ErrorKind>(kind)) == name) {
      return static_cast<ErrorKind>(kind);
    }
  }
  return otherwise;
}

/// Reads the whole input before the processor runs, so that a failure to read is not blamed on the processor.
exec::RowStream read_ahead(exec::RowStream& input) {
  std::vector<exec::Batch> batches;
  while (exec::Batch batch = input.batches()) {
    batches.push_back(std::move(batch));
  }
  return {.schema = input.schema, .batches = exec::read_in_order(exec::rows_of(input.schema, std::move(batches)))};
}

exec::RowStream call(const SharedObject& loaded, const std::string& name, std::span<exec::RowStream> inputs) {
  std::vector<exec::RowStream> given;
  for (exec::RowStream& input : inputs) {
    given.push_back(read_ahead(input));
  }
  const nb::gil_scoped_acquire gil;
  try {
    nb::list arguments;
    for (exec::RowStream& rows : given) {
      arguments.append(to_python(std::move(rows)));
    }
    const RunningProcessor running;
    return from_python(loaded->attr("transform")(arguments), name);
  } catch (const nb::python_error& exception) {
    throw to_error(exception, name);
  }
}

}  // namespace

SharedObject share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* shared) {
            const nb::gil_scoped_acquire gil;
            delete shared;
          }};
}

Error to_error(const nb::python_error& exception, const std::string& origin, ErrorKind kind) {
  const Error interrupted = Error(ErrorKind::Interrupted, "Stopped by a signal").with_hint("Run it again.");
  try {
    const auto [name, message, hint] = nb::cast<std::tuple<std::string, std::string, std::string>>(
        errors_function("describe")(exception.value(), origin));
    return Error(kind_named(name, kind), "{}", printable(message, 2000)).with_hint("{}", hint);
  } catch (const nb::python_error& second) {
    return second.matches(PyExc_KeyboardInterrupt) ? interrupted : Error(kind, "{} raised an exception", origin);
  }
}

app::LoadedProcessor declaration_of(nb::handle loaded) {
  const auto name = nb::cast<std::string>(loaded.attr("name"));
  return {.processor = {.name = name,
                        .key = nb::cast<std::string>(loaded.attr("key")),
                        .version = nb::cast<std::string>(loaded.attr("version")),
                        .inputs = nb::cast<Texts>(loaded.attr("inputs")),
                        .scope = nb::cast<std::map<std::string, Texts>>(loaded.attr("scope")),
                        .takes_frames = nb::cast<bool>(loaded.attr("takes_frames")),
                        .transform = [object = share(nb::borrow(loaded)),
                                      name](std::span<exec::RowStream> inputs) { return call(object, name, inputs); }},
          .identifier = nb::cast<Texts>(loaded.attr("identifier")),
          .audits = nb::cast<Texts>(loaded.attr("audits"))};
}

std::shared_ptr<const exec::Processor> to_processor(nb::handle loaded) {
  return std::make_shared<const exec::Processor>(declaration_of(loaded).processor);
}

app::Host host_of(nb::handle load, nb::handle spark) {
  return {.load_python =
              [load = share(nb::borrow(load))](const std::string& reference, const std::string& folder,
                                               bool runs_on_spark) {
                return with_python("Loading " + reference, ErrorKind::Config, [&] {
                  return declaration_of((*load)(as_bytes(reference), as_bytes(folder), runs_on_spark));
                });
              },
          .open_scheduler =
              [spark = share(nb::borrow(spark))] {
                return with_python("Starting Spark", ErrorKind::Config, [&] { return open_scheduler(*spark); });
              }};
}

bool is_main_thread() {
  const nb::object threading = nb::module_::import_("threading");
  return threading.attr("current_thread")().is(threading.attr("main_thread")());
}

void interrupt_processor() {
  if (running_processors > 0) {
    PyErr_SetInterrupt();
  }
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    const auto raise = [](std::string_view result, std::string_view kind, std::string_view message,
                          std::string_view hint) {
      try {
        errors_function("raise_native")(as_bytes(result), as_bytes(kind), as_bytes(message), as_bytes(hint));
      } catch (nb::python_error& raised) {
        raised.restore();
      }
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise("", to_string(error.kind()), error.message(), error.hint());
    } catch (const Failure& failure) {
      raise(failure.result ? failure.result->json : "", failure.kind, failure.what(), failure.hint);
    }
  });
}

}  // namespace floeline::python
