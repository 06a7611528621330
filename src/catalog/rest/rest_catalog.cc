#include "catalog/rest/rest_catalog.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/adapted_catalog.h"
#include "catalog/common.h"
#include "catalog/rest/aws_service.h"
#include "catalog/rest/refusals.h"
#include "catalog/rest/rest_commit.h"
#include "catalog/rest/rest_namespaces.h"
#include "catalog/rest/rest_views.h"
#include "iceberg/metadata/schema_json.h"
#include "iceberg/metadata/updates_json.h"

namespace floeline::catalog {
namespace {

class RestCatalog final : public Catalog {
 public:
  RestCatalog(const Context& context, RestCatalogOptions options)
      : context_(context),
        aws_(adapt_to_aws(options.properties)),
        client_(std::make_shared<RestClient>(context, std::move(options), aws_ ? aws_->prefix : "")),
        tables_(context, client_, aws_),
        committer_(context, *client_, tables_),
        stages_(!aws_) {}

  std::optional<iceberg::Table> find(const TableName& name) override {
    if (aws_) {
      aws_->check_name(name);
    }
    return tables_.find(name);
  }

  std::vector<TableName> list() override { return list_tables(*client_, {.is_nested = !aws_}); }
  std::vector<TableName> list_in(const std::string& name_space) override {
    return list_names(*client_, name_space, "tables");
  }
  ViewCatalog* views() override { return !aws_ && views_.are_offered() ? &views_ : nullptr; }

  iceberg::Table prepare(const TableName& name, const iceberg::TableDefinition& definition) override {
    check_new_name(name);
    iceberg::TableMetadata wanted =
        iceberg::new_table_metadata(definition, context_.random.uuid(), "unplaced", context_.clock.now_ms());
    if (aws_) {
      aws_->check_name(name);
      aws_->check_properties(wanted.properties);
      aws_->warn_of_upper_case(context_.events, name, wanted.schema());
    }
    const std::optional<std::string> location = make_place_for(name);
    RestReply reply = ask_for_table(name, wanted, location, stages_);
    if (stages_ && !reply.is_success() && !reply.is_in_doubt && to_lower(reply.message).contains("stage") &&
        std::ranges::contains(std::array{400, 406, 501}, reply.status)) {
      stages_ = false;
      reply = ask_for_table(name, wanted, location, false);
    }
    while (const std::optional<std::string> refused = refused_tuning_property(wanted.properties, reply)) {
      context_.events.info("The catalog refuses the property {}, so {} does without it", *refused, name.to_string());
      wanted.properties.erase(*refused);
      reply = ask_for_table(name, wanted, location, stages_);
    }
    if (reply.status == 409) {
      return beside_rival(name, std::move(wanted), reply);
    }
    iceberg::Table table = tables_.loaded(name, reply, "create");
    if (table.metadata->format_version != wanted.format_version) {
      throw Error(ErrorKind::Unsupported, "The catalog gave {} format version {} in place of {}", table.name,
                  table.metadata->format_version, wanted.format_version)
          .with_hint("Set format_version to {}.", table.metadata->format_version);
    }
    return remember_staged(name, std::move(table));
  }

  std::optional<iceberg::Table> foresee(const TableName& name) override {
    check_new_name(name);
    if (!stages_) {
      return std::nullopt;
    }
    if (std::optional<iceberg::Table> earlier = staged(name)) {
      return earlier;
    }
    const iceberg::TableMetadata wanted =
        iceberg::new_table_metadata(placeholder(), context_.random.uuid(), "unplaced", context_.clock.now_ms());
    RestReply reply = ask_for_table(name, wanted, make_place_for(name), true);
    return reply.is_success() ? std::optional(remember_staged(name, tables_.loaded(name, reply, "create")))
                              : find(name);
  }

  CommitResult create(const TableName& name, const iceberg::Table& prepared) override {
    RestReply reply;
    if (stages_) {
      reply = client_->send({.path = client_->table_path(name),
                             .body = dump_json(iceberg::creation_json(*prepared.metadata)),
                             .token = tables_.token_of(name)});
    }
    // Whatever the reply was, the table's UUID shows whether this request created it.
    const std::optional<iceberg::Table> table = reply.is_success() ? tables_.committed(name, reply) : find(name);
    if (table) {
      const std::scoped_lock lock(mutex_);
      staged_.erase(name);
    }
    if (table && table->metadata->uuid == prepared.metadata->uuid) {
      if (table->metadata->location != prepared.metadata->location ||
          !std::ranges::contains(table->metadata->schemas, prepared.metadata->schema()) ||
          !std::ranges::contains(table->metadata->specs, prepared.metadata->spec())) {
        throw Error(ErrorKind::Transient,
                    "The catalog created {} with other ids or another location than it had staged", table->name)
            .with_hint("Run it again, to fill the table as it now is.");
      }
      return {.tables = {*table}};
    }
    if (table || !stages_ || reply.status == 409) {
      return conflicted(name, "The name is taken");
    }
    if (reply.is_in_doubt) {
      return unknown_outcome(name, reply.message);
    }
    throw client_->failure(reply, action_on("create", name));
  }

  void drop(const TableName& name) override {
    // S3 Tables drops only with its files, and Glue only without.
    const bool purges = aws_ && aws_->is_table_bucket;
    const RestReply reply =
        client_->send({.path = fmt::format("{}?purgeRequested={}", client_->table_path(name), purges),
                       .token = tables_.token_of(name),
                       .is_delete = true});
    if (!reply.is_success() && reply.status != 404) {
      throw client_->failure(reply, action_on("drop", name));
    }
  }

  void rename(const TableName& from, const TableName& to) override {
    check_new_name(to);
    if ((aws_ && aws_->kind == AwsService::Kind::Glue) ||
        !client_->offers("POST /v1/{prefix}/tables/rename").value_or(true)) {
      throw Error(ErrorKind::Unsupported, "The catalog cannot rename {}", from.to_string())
          .with_hint("Copy it with a pipeline that has no query, and drop it.");
    }
    if (aws_) {
      aws_->check_name(to);
    }
    const std::string uuid = load(from).metadata->uuid;
    if (!namespace_properties(*client_, to)) {
      create_namespace(*client_, to);
    }
    const RestReply reply =
        client_->send({.path = "tables/rename",
                       .body = dump_json({{"source", identifier_json(from)}, {"destination", identifier_json(to)}})});
    if (reply.is_success()) {
      return;
    }
    // An earlier try may have done it.
    if (const std::optional<iceberg::Table> there = find(to); !there || there->metadata->uuid != uuid) {
      throw reply.status == 409 ? name_taken(to) : client_->failure(reply, action_on("rename", from));
    }
  }

  CommitResult commit(std::span<const TableCommit> commits) override {
    ensure(commits.size() <= 1 || !aws_, "a catalog of AWS commits one table at a time");
    if (const iceberg::Schema* schema = aws_ && !commits.empty() ? schema_added_by(commits.front()) : nullptr) {
      aws_->warn_of_upper_case(context_.events, commits.front().name, *schema);
    }
    return commits.empty() ? CommitResult{} : committer_.commit({commits.begin(), commits.end()});
  }

  [[nodiscard]] bool commits_several_tables() const override { return !aws_ && committer_.has_transactions(); }

  [[nodiscard]] Abilities abilities(const TableName& name) const override {
    const iceberg::Properties& settings = client_->properties();
    const bool is_nessie = property_of(settings, "nessie.is-nessie-catalog") == "true";
    const bool is_unity = property_of(settings, "uri").contains("/unity-catalog/");
    const bool is_databricks = property_of(settings, "uri").contains("/unity-catalog/iceberg-rest");
    // S3 Tables takes a branch or a tag, and then stops expiring the table's snapshots.
    const bool is_in_table_bucket = (aws_ && aws_->is_table_bucket) || tables_.is_in_table_bucket(name);
    return {.is_managed = is_in_table_bucket || is_databricks,
            .has_refs = !is_in_table_bucket && !is_nessie && !is_unity && !committer_.has_refused_refs(),
            .keeps_history = !is_nessie,
            .takes_position_deletes = !is_unity && !committer_.has_refused_position_deletes()};
  }

  std::vector<TableName> list_near(const TableName& name) override {
    try {
      return list_tables(*client_, {.is_nested = !aws_, .first_namespace = name.name_space, .most_namespaces = 10});
    } catch (const Error&) {
      // One may be allowed to read tables but not to list them.
      return {};
    }
  }

 private:
  std::optional<iceberg::Table> staged(const TableName& name) {
    const std::scoped_lock lock(mutex_);
    return staged_.contains(name) ? std::optional(staged_.at(name)) : std::nullopt;
  }

  iceberg::Table remember_staged(const TableName& name, iceberg::Table table) {
    const std::scoped_lock lock(mutex_);
    if (stages_) {
      staged_[name] = table;
    }
    return table;
  }

  /// Creates the namespace if need be, and gives the table's location if it is ours to choose.
  std::optional<std::string> make_place_for(const TableName& name) {
    // Asked first, since not every server answers 404 to a table in a namespace that is missing.
    const std::optional<iceberg::Properties> properties = namespace_properties(*client_, name);
    // A server may choose another each time, and files may have been written to the first.
    std::optional<std::string> location =
        staged(name).transform([](const iceberg::Table& table) { return table.metadata->location; });
    if (aws_ && !aws_->is_table_bucket) {
      location = aws_->location_in_glue(name, properties.value_or(iceberg::Properties()));
    }
    if (!properties) {
      create_namespace(*client_, name);
    }
    return location;
  }

  RestReply ask_for_table(const TableName& name, const iceberg::TableMetadata& wanted,
                          const std::optional<std::string>& location, bool only_stages) {
    Json request;
    request["name"] = name.table;
    request["schema"] = iceberg::json_of(wanted.schema());
    request["partition-spec"] = iceberg::json_of(wanted.spec());
    request["write-order"] = iceberg::json_of(wanted.sort_order());
    request["properties"] = Json::object_t(wanted.properties.begin(), wanted.properties.end());
    request["properties"]["format-version"] = std::to_string(wanted.format_version);
    request["stage-create"] = only_stages;
    if (location) {
      request["location"] = *location;
    }
    return client_->send({.path = client_->namespace_path(name) + "/tables", .body = dump_json(request)});
  }

  // Another table already has the name. Ours is prepared in that table's folder, and create() will report the conflict.
  iceberg::Table beside_rival(const TableName& name, iceberg::TableMetadata wanted, const RestReply& reply) {
    std::optional<iceberg::Table> table = find(name);
    if (!table) {
      throw client_->failure(reply, action_on("create", name)).with_hint("A view may have the name. Choose another.");
    }
    wanted.location = table->metadata->location;
    table->metadata = std::make_shared<const iceberg::TableMetadata>(std::move(wanted));
    return std::move(*table);
  }

  const Context& context_;
  std::optional<AwsService> aws_;
  std::shared_ptr<RestClient> client_;
  RestTables tables_;
  RestCommitter committer_;
  RestViews views_{context_, *client_};
  /// Turns false when the server refuses to stage a table.
  std::atomic<bool> stages_;
  std::mutex mutex_;
  /// The tables that have been staged, and not yet created.
  std::map<TableName, iceberg::Table> staged_;
};

}  // namespace

std::shared_ptr<Catalog> open_rest_catalog(const Context& context, RestCatalogOptions options) {
  const std::string name = options.name;
  try {
    return adapted(std::make_shared<RestCatalog>(context, std::move(options)));
  } catch (const Error& error) {
    throw error.at(fmt::format("The catalog '{}'", printable(name)));
  }
}

}  // namespace floeline::catalog
