#include "ui/server.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "app/project/status_command.h"
#include "base/text.h"
#include "embedded/ui.h"
#include "observability/http_server.h"
#include "ui/project_view.h"

namespace floeline::ui {
namespace {

using observability::WebReply;
using observability::WebRequest;

constexpr int kUsualPort = 8327;

/// Guards against DNS rebinding: any site can point its own name at 127.0.0.1, and could then read the replies.
bool is_own_host(std::string_view host) {
  const std::string name = to_lower(host.substr(0, host.ends_with(']') ? host.size() : host.rfind(':')));
  return name == observability::kLoopback || name == "localhost" || name == "[::1]";
}

WebReply file_reply(std::string_view name) {
  const auto* file = std::ranges::find_if(kEmbeddedFiles, [&](const auto& next) { return next.first == name; });
  if (file == std::end(kEmbeddedFiles)) {
    return {.status = 404, .body = "There is no such page.\n"};
  }
  const char* type = name.ends_with(".js")    ? "text/javascript"
                     : name.ends_with(".css") ? "text/css"
                     : name.ends_with(".svg") ? "image/svg+xml"
                                              : "text/html";
  return {.content_type = fmt::format("{}; charset=utf-8", type), .body = std::string(file->second)};
}

WebReply json_reply(const std::function<Json()>& make) {
  try {
    return {.content_type = "application/json", .body = dump_json(make())};
  } catch (...) {
    const Error error = current_error();
    return {.status = error.kind() == ErrorKind::NotFound || error.kind() == ErrorKind::Usage ? 404 : 500,
            .content_type = "application/json",
            .body = dump_json(Json::object({{"error", observability::error_json(error)}}))};
  }
}

WebReply answer(ProjectView& project, const WebRequest& request) {
  if (!is_own_host(request.host)) {
    return {.status = 403, .body = "Open this page as 127.0.0.1 or localhost.\n"};
  }
  const auto given = [&](const std::string& name) {
    return request.query.contains(name) ? request.query.at(name) : "";
  };
  const std::map<std::string_view, std::function<Json()>> questions = {
      {"/api/status", [&] { return project.status(given("pipeline")); }},
      {"/api/run", [&] { return project.run(given("pipeline"), given("run")); }},
      {"/api/table", [&] { return project.table(given("table")); }},
      {"/api/environments", [&] { return project.environments(); }}};
  if (const auto found = questions.find(request.path); found != questions.end()) {
    return json_reply(found->second);
  }
  return file_reply(request.path.size() <= 1 ? "index.html" : std::string_view(request.path).substr(1));
}

}  // namespace

void serve(const pipeline::Environment& environment, const UiCommand& command) {
  ProjectView project(environment, app::with_usual_path(command.project));
  const auto handler = [&project](const WebRequest& request) { return answer(project, request); };
  std::optional<observability::HttpServer> server;
  try {
    server.emplace(observability::kLoopback, command.port.value_or(kUsualPort), handler);
  } catch (const Error&) {
    if (command.port) {
      throw;
    }
    server.emplace(observability::kLoopback, 0, handler);
  }
  const Context& context = environment.context;
  context.events.info("The page is at http://{}:{}/ until you press Ctrl-C", observability::kLoopback, server->port());
  while (!context.stop_requested) {
    context.clock.sleep(std::chrono::milliseconds(50));
  }
}

}  // namespace floeline::ui
