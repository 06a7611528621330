#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace floeline::observability {

constexpr const char* kLoopback = "127.0.0.1";

struct WebRequest {
  std::string path;
  std::map<std::string, std::string> query;
  /// The Host header.
  std::string host;
};

struct WebReply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

/// Answers GET and HEAD from its own threads for as long as it lives, and refuses every other method.
class HttpServer {
 public:
  using Handler = std::function<WebReply(const WebRequest&)>;

  /// Port 0 picks any free port. Throws Usage if it cannot listen.
  HttpServer(const std::string& host, int port, Handler handler);
  ~HttpServer();

  [[nodiscard]] int port() const { return port_; }

 private:
  struct State;
  std::unique_ptr<State> state_;
  int port_;
};

}  // namespace floeline::observability
