#include <algorithm>

#include "base/text.h"
#include "config/catalogs/catalog_options.h"
#include "remote/url.h"

namespace floeline::config {
namespace {

// libpq's own parser takes neither SQLAlchemy's URIs nor JDBC's, and quotes the password in its errors.
class PostgresUri {
 public:
  explicit PostgresUri(std::string_view uri) {
    const std::size_t start = uri.find("://");
    if (start == std::string_view::npos) {
      throw malformed();
    }
    std::string_view rest = take_user(uri.substr(start + 3));
    const std::size_t query = std::min(rest.find('?'), rest.size());
    const std::size_t path = std::min(rest.find('/'), query);
    add_hosts(remote::percent_decode(rest.substr(0, path)));
    if (query > path + 1) {
      keywords_["dbname"] = remote::percent_decode(rest.substr(path + 1, query - path - 1));
    }
    for (std::string& parameter : split(rest.substr(std::min(query + 1, rest.size())), '&')) {
      std::ranges::replace(parameter, '+', ' ');
      add_parameter(parameter);
    }
    if (!hosts_.empty()) {
      keywords_["host"] = join(hosts_, ",");
    }
    if (std::ranges::any_of(ports_, [](const std::string& port) { return !port.empty(); })) {
      keywords_.try_emplace("port", join(ports_, ","));
    }
  }

  [[nodiscard]] const iceberg::Properties& keywords() const { return keywords_; }

 private:
  static Error malformed() {
    return Error(ErrorKind::Config, "'uri' does not name a PostgreSQL database")
        .with_hint("Write postgresql://user:password@host:5432/database, with special characters percent-encoded.");
  }

  // SQLAlchemy lets a password hold an unencoded `/` or `?`, and a query an `@`.
  std::string_view take_user(std::string_view rest) {
    const std::size_t first_at = rest.find('@');
    const std::string_view before = rest.substr(0, first_at);
    const bool is_in_query =
        before.find('/') < before.find('?') && before.find('?') < before.rfind('=') && before.contains('=');
    if (first_at == std::string_view::npos || is_in_query) {
      return rest;
    }
    const std::string_view user = rest.substr(0, rest.rfind('@', rest.find('?', first_at)));
    const std::size_t colon = user.find(':');
    keywords_["user"] = remote::percent_decode(user.substr(0, colon));
    if (colon != std::string_view::npos) {
      keywords_["password"] = remote::percent_decode(user.substr(colon + 1));
    }
    return rest.substr(user.size() + 1);
  }

  void add_hosts(std::string_view list) {
    for (const std::string& address : list.empty() ? std::vector<std::string>() : split(list, ',')) {
      const bool is_bracketed = address.starts_with('[') && address.contains(']');
      const std::size_t host_end = is_bracketed ? address.find(']') + 1 : std::min(address.find(':'), address.size());
      hosts_.push_back(is_bracketed ? address.substr(1, host_end - 2) : address.substr(0, host_end));
      ports_.push_back(address.substr(std::min(host_end + 1, address.size())));
      if (!ports_.back().empty() && !parse_integer(ports_.back())) {
        throw malformed();
      }
    }
  }

  void add_parameter(std::string_view parameter) {
    if (parameter.empty()) {
      return;
    }
    const std::size_t equals = parameter.find('=');
    if (equals == std::string_view::npos) {
      throw malformed();
    }
    const std::string_view key = parameter.substr(0, equals);
    const std::string value = remote::percent_decode(parameter.substr(equals + 1));
    if (key == "host") {
      add_hosts(value);
    } else if (key == "currentSchema") {
      keywords_["options"] += " -csearch_path=" + value;
    } else {
      keywords_[std::string(key)] = value;
    }
  }

  iceberg::Properties keywords_;
  std::vector<std::string> hosts_;
  std::vector<std::string> ports_;
};

}  // namespace

catalog::PostgresCatalogOptions postgres_options(const CatalogSettings& settings, const std::string& name) {
  const CatalogProperties& properties = settings.of(name);
  const Setting& uri = properties.at("uri");
  const std::string text = uri.value();
  catalog::PostgresCatalogOptions options{.name = name};
  try {
    options.keywords = PostgresUri(text).keywords();
  } catch (const Error& error) {
    throw error.at(uri.place);
  }
  for (const std::string keyword : {"user", "password"}) {
    if (const Setting* setting = find_setting(properties, "jdbc." + keyword)) {
      options.keywords[keyword] = setting->value();
    }
  }
  if (const Setting* warehouse = find_setting(properties, "warehouse")) {
    options.warehouse = warehouse_location(*warehouse);
  }
  return options;
}

}  // namespace floeline::config
