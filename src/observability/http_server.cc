#include "observability/http_server.h"

#include <httplib.h>

#include "base/error.h"

namespace floeline::observability {

struct HttpServer::State {
  httplib::Server server;
  std::thread listener;
};

HttpServer::HttpServer(const std::string& host, int port, Handler handler)
    : state_(std::make_unique<State>()), port_(port) {
  httplib::Server& server = state_->server;
  // A browser keeps six connections open.
  server.new_task_queue = [] { return new httplib::ThreadPool(8); };
  server.set_keep_alive_timeout(1);
  // The library would set SO_REUSEPORT, with which two processes share a port and each gets half of the requests.
  server.set_socket_options([](socket_t socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_default_headers({{"Cache-Control", "no-store"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"}});
  server.set_pre_routing_handler([handler = std::move(handler)](const auto& request, httplib::Response& response) {
    WebReply reply{.status = 405, .body = "This server only reads.\n"};
    try {
      if (request.method == "GET" || request.method == "HEAD") {
        reply = handler({.path = request.path,
                         .query = {request.params.begin(), request.params.end()},
                         .host = request.get_header_value("Host")});
      }
    } catch (...) {
      reply = {.status = 500, .body = current_error().message()};
    }
    response.status = reply.status;
    response.set_content(std::move(reply.body), reply.content_type);
    return httplib::Server::HandlerResponse::Handled;
  });
  port_ = port == 0 ? server.bind_to_any_port(host) : server.bind_to_port(host, port) ? port : -1;
  if (port_ < 0) {
    throw Error(ErrorKind::Usage, "Cannot listen on {}:{}", host, port)
        .with_hint("Another program may have that port. Choose another, or 0 for any that is free.");
  }
  state_->listener = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

HttpServer::~HttpServer() {
  state_->server.stop();
  state_->listener.join();
}

}  // namespace floeline::observability
