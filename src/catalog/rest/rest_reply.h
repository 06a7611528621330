#pragma once

// For the REST catalog's source files: it brings in the whole JSON library.

#include "iceberg/metadata/json_object.h"
#include "remote/http.h"

namespace floeline::catalog {

/// What a REST catalog, or its token endpoint, answered.
struct RestReply {
  RestReply() = default;
  /// `secrets` are kept out of the message.
  RestReply(remote::HttpResponse response, std::span<const std::string> secrets);

  [[nodiscard]] bool is_success() const { return status / 100 == 2; }
  /// Whether the same request may succeed later.
  [[nodiscard]] bool is_transient() const { return is_throttled || status == 0 || status == 408 || status >= 500; }
  /// The body of a success. Throws Corrupt, quoting none of it, since it may hold credentials.
  [[nodiscard]] iceberg::JsonObject object(const char* what) const;

  /// 0 if no whole answer came.
  int status = 0;
  /// Empty unless it is a success.
  std::string body;
  /// Such as "NoSuchTableException", or empty.
  std::string error_type;
  /// Why it failed, with the status. Safe to show.
  std::string message;
  bool is_throttled = false;
  /// It failed, but the server may have acted on this try or an earlier one.
  bool is_in_doubt = false;
};

/// Whether the request was turned away, unread, for coming too often.
bool is_throttling(const remote::HttpResponse& response);

}  // namespace floeline::catalog
