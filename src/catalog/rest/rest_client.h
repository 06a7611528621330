#pragma once

#include <set>

#include "catalog/rest/rest_auth.h"
#include "catalog/rest/rest_catalog.h"
#include "catalog/rest/rest_reply.h"

namespace floeline::catalog {

struct RestRequest {
  /// After the prefix, and encoded: "namespaces/raw/tables".
  std::string path;
  /// A request with a body is a POST.
  std::string body;
  /// A table's own token, used in place of the catalog's.
  std::string token;
  /// Whether the request is idempotent. If not, it is sent again only where the protocol allows that.
  bool is_repeatable = true;
  bool is_delete = false;
};

/// The requests to one REST catalog. It asks for the catalog's configuration on first use. Thread-safe.
class RestClient {
 public:
  /// `default_prefix` applies if neither the options nor the server name one. Throws Config.
  RestClient(const Context& context, RestCatalogOptions options, std::string default_prefix);

  /// Gives the last reply, whatever its status. It never throws once the server may have acted on a request that is not
  /// repeatable.
  RestReply send(const RestRequest& request);
  /// The items under `key` on every page. Empty if there is no such thing, or the right to list it is lacking and
  /// `may_be_hidden`.
  std::vector<Json> list(const std::string& path, const char* key, bool may_be_hidden);

  /// Our own properties, which override the server's defaults and are overridden by the server's overrides.
  const iceberg::Properties& properties() { return configuration().properties; }
  /// As the user set it, whatever the server says. Empty if it is not set.
  [[nodiscard]] std::string given_property(std::string_view name) const;
  /// Whether the server offers an endpoint such as "POST /v1/{prefix}/transactions/commit". Nothing if it lists none.
  std::optional<bool> offers(std::string_view endpoint);
  /// False if the user has turned off the access to storage that a catalog gives. Some servers give it unasked.
  bool takes_delegated_access();
  /// The levels of a namespace, as one part of a path or a query.
  std::string encode_namespace(std::span<const std::string> levels);
  std::string namespace_path(const TableName& name);
  std::string table_path(const TableName& name);

  /// For a request that goes elsewhere on the catalog's behalf: adds its headers and its proof, and gives their
  /// secrets.
  std::vector<std::string> authorize(remote::HttpRequest& request, const std::string& table_token);
  /// Forgets the catalog's token if it is among `refused`, and another can be fetched.
  void renew_token(std::span<const std::string> refused) { auth_.renew(refused); }

  /// The error for a failed request. `action` is such as "load raw.videos".
  [[nodiscard]] Error failure(const RestReply& reply, std::string_view action) const;
  /// The error for a successful reply that cannot be read.
  [[nodiscard]] Error misread(const Error& error, std::string_view action) const;

 private:
  struct Configuration {
    iceberg::Properties properties;
    /// The start of every request's URL, including the prefix.
    std::string root;
    remote::Headers headers;
    std::optional<std::set<std::string, std::less<>>> endpoints;
    /// 0 if the server takes no idempotency keys.
    std::int64_t key_lifetime_ms = 0;
  };

  const Configuration& configuration();
  Configuration read_configuration(const RestReply& reply) const;
  RestReply exchange(const remote::HttpRequest& request, const std::string& token, std::int64_t resend_until_ms);

  const Context& context_;
  RestCatalogOptions options_;
  std::string default_prefix_;
  remote::Headers headers_;
  remote::HttpClient http_;
  RestAuth auth_;
  std::mutex mutex_;
  std::optional<Configuration> configuration_;
  std::atomic<bool> refuses_signing_ = false;
};

/// An ISO 8601 duration of days, hours, minutes and seconds, such as PT30M. Fractions of a second are dropped.
std::optional<std::int64_t> parse_iso_duration_ms(std::string_view text);

}  // namespace floeline::catalog
