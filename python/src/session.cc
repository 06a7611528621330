#include "session.h"

#include "api/rows.h"
#include "api/workspaces.h"
#include "bridge.h"
#include "ctrl_c.h"
#include "floeline/session.h"
#include "options.h"

namespace floeline::python {
namespace {

struct BoundSession {
  BoundSession(nb::handle keywords, nb::handle load, nb::handle spark, bool runs_on_spark) {
    SessionOptions options;
    read(keywords, options);
    app::Host host = host_of(load, spark);
    if (!runs_on_spark) {
      host.open_scheduler = nullptr;
    }
    workspaces = std::make_shared<api::Workspaces>(options, std::move(host));
  }

  /// A workspace's threads may be waiting for the GIL.
  ~BoundSession() {
    const nb::gil_scoped_release released;
    workspaces.reset();
  }

  BoundSession(const BoundSession&) = delete;
  BoundSession& operator=(const BoundSession&) = delete;

  std::shared_ptr<api::Workspaces> workspaces;
};

// Results go as their JSON, from which floeline/_result.py makes its values.

template <typename Reported>
nb::object as_python(const Reported& report) {
  return as_bytes(report.json);
}

nb::object as_python(bool answer) { return nb::bool_(answer); }
nb::object as_python(const std::optional<std::string>& text) { return text ? nb::object(as_bytes(*text)) : nb::none(); }
nb::object as_python(const Rows& rows) { return to_python(api::stream_of(rows)); }
nb::object as_python(const Relation& relation) { return nb::make_tuple(as_bytes(relation.name), relation.is_view); }

nb::object as_python(const Comments& comments) {
  nb::list columns;
  for (const auto& [name, comment] : comments.columns) {
    columns.append(nb::make_tuple(as_bytes(name), as_bytes(comment)));
  }
  return nb::make_tuple(as_python(comments.table), columns);
}

template <typename Reported>
nb::object as_python(const std::vector<Reported>& reports) {
  nb::list list;
  for (const Reported& report : reports) {
    list.append(as_python(report));
  }
  return list;
}

template <typename Argument>
Argument argument_of(nb::handle value) {
  auto argument = [] {
    if constexpr (std::same_as<Argument, Pipelines>) {
      return Pipelines("");
    } else {
      return Argument();
    }
  }();
  read(value, argument);
  return argument;
}

template <typename>
using Handle = nb::handle;

/// The method with Python's values as its arguments, run without the GIL.
template <typename Returned, typename... Arguments>
auto method_of(Returned (Session::*method)(const Arguments&...) const) {
  return [method](BoundSession& bound, Handle<Arguments>... values) -> nb::object {
    const std::tuple<Arguments...> arguments{argument_of<Arguments>(values)...};
    const CtrlC ctrl_c(bound.workspaces->stop_requested(), is_main_thread());
    const auto call = [&] {
      const nb::gil_scoped_release released;
      return std::apply(std::bind_front(method, Session(bound.workspaces)), arguments);
    };
    if constexpr (std::is_void_v<Returned>) {
      call();
      return nb::none();
    } else {
      return as_python(call());
    }
  };
}

template <typename Data>
using Load = Result (Session::*)(const std::string&, const Data&, const LoadOptions&) const;

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<BoundSession>(module, "Session")
      .def(nb::init<nb::handle, nb::handle, nb::handle, bool>(), nb::arg("options"), nb::arg("load"),
           nb::arg("spark").none(), nb::arg("runs_on_spark"))
      .def("stop", [](BoundSession& bound) { Session(bound.workspaces).stop(); })
      .def("run", method_of(&Session::run))
      .def("plan", method_of(&Session::plan))
      .def("verify", method_of(&Session::verify))
      .def("test", method_of(&Session::test))
      .def("diff", method_of(&Session::diff))
      .def("status", method_of(&Session::status))
      .def("publish", method_of(&Session::publish))
      .def("rollback", method_of(&Session::rollback), nb::arg(), nb::arg().none())
      .def("replay", method_of(&Session::replay), nb::arg(), nb::arg().none())
      .def("load_files", method_of(static_cast<Load<Names>>(&Session::load)))
      .def("load_rows", method_of(static_cast<Load<Rows>>(&Session::load)))
      .def("sync", method_of(&Session::sync))
      .def("write", method_of(&Session::write))
      .def("create_view", method_of(&Session::create_view))
      .def("sql", method_of(&Session::sql))
      .def("scan", method_of(&Session::scan))
      .def("changes", method_of(&Session::changes))
      .def("history", method_of(&Session::history))
      .def("tables", method_of(&Session::tables), nb::arg().none())
      .def("has_views", method_of(&Session::has_views))
      .def("view_query", method_of(&Session::view_query))
      .def("comments", method_of(&Session::comments))
      .def("set_comments", method_of(&Session::set_comments))
      .def("maintain", method_of(&Session::maintain))
      .def("alter", method_of(&Session::alter))
      .def("drop", method_of(&Session::drop))
      .def("drop_env", method_of(&Session::drop_env))
      .def("erase", method_of(&Session::erase));
}

}  // namespace floeline::python
