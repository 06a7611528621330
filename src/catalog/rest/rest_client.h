#pragma once

#include <set>

#include "catalog/rest/rest_auth.h"
#include "catalog/rest/rest_catalog.h"
#include "catalog/rest/rest_reply.h"

namespace floeline::catalog {

struct RestRequest {
  /// After the prefix, and encoded: "namespaces/raw/tables".
  std::string path;
  /// With one it is a POST.
  std::string body;
  /// A table's own, in place of the catalog's.
  std::string token;
  /// Whether it does no harm if it is done twice. If it may, it is sent again only where the protocol allows that.
  bool is_repeatable = true;
};

/// The requests to one REST catalog. It asks for the catalog's configuration on first use. Thread-safe.
class RestClient {
 public:
  /// `default_prefix` applies if neither the options nor the server name one. Throws Config.
  RestClient(const Context& context, RestCatalogOptions options, std::string default_prefix);

  /// Gives whatever was answered last. Once the server may have acted on a request that is not repeatable, it throws
  /// nothing.
  RestReply send(const RestRequest& request);
  /// The items under `key` on every page. Empty if there is no such thing, or the right to list it is lacking and
  /// `may_be_hidden`.
  std::vector<Json> list(const std::string& path, const char* key, bool may_be_hidden);

  /// The server's defaults, under our own properties, under its overrides.
  const iceberg::Properties& properties() { return configuration().properties; }
  /// For one such as "POST /v1/{prefix}/transactions/commit". Nothing if the server does not say what it offers.
  std::optional<bool> offers(std::string_view endpoint);
  /// The levels of a namespace, as one part of a path or a query.
  std::string encode_namespace(std::span<const std::string> levels);
  std::string namespace_path(const TableName& name);
  std::string table_path(const TableName& name);

  /// For a reply that is no success. `action` is such as "load raw.videos".
  [[nodiscard]] Error failure(const RestReply& reply, std::string_view action) const;
  /// For an error in reading a success.
  [[nodiscard]] Error misread(const Error& error, std::string_view action) const;

 private:
  struct Configuration {
    iceberg::Properties properties;
    /// Up to and with the prefix.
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
};

/// An ISO 8601 duration of days, hours, minutes and seconds, such as PT30M. Fractions of a second are dropped.
std::optional<std::int64_t> parse_iso_duration_ms(std::string_view text);

}  // namespace floeline::catalog
