#include "app/queries/catalog_commands.h"

#include <algorithm>

#include <arrow/type.h>

#include "app/queries/query_binder.h"
#include "catalog/env_catalog.h"
#include "config/values.h"
#include "data/columns/arrow_types.h"
#include "iceberg/types/schema_evolution.h"
#include "lifecycle/side_tables.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/table/schema_change.h"
#include "sql/syntax/query_text.h"

namespace floeline::app {
namespace {

/// The name that other engines give it.
constexpr const char* kCommentProperty = "comment";

catalog::ViewCatalog& views_to_change(const pipeline::Environment& environment, const config::TableRef& name) {
  if (!environment.catalogs.env().empty()) {
    throw catalog::not_in_env(environment.catalogs.env(), name.name).with_hint("An environment has no views.");
  }
  catalog::ViewCatalog* views = environment.catalogs.of(name).views();
  if (views == nullptr) {
    throw Error(ErrorKind::Unsupported, "The catalog of {} has no views", name.to_string())
        .with_hint("Make it a table.");
  }
  return *views;
}

/// Only other engines go by a view's stored types, so one that Iceberg lacks, such as an interval, is given as text.
iceberg::Schema schema_of_view(const arrow::Schema& result) {
  iceberg::Schema schema;
  for (const auto& field : result.fields()) {
    iceberg::Type type{.id = iceberg::TypeId::String};
    std::vector<Error> unsupported;
    note_failure(unsupported, [&] { type = data::from_arrow(*field, 2); });
    schema.fields.push_back({.name = field->name(), .type = std::move(type)});
  }
  iceberg::FieldId last_id = 0;
  iceberg::assign_fresh_ids(schema.fields, last_id);
  return schema;
}

void put_comments(const Comments& comments, iceberg::Schema& schema, iceberg::Properties& properties) {
  if (comments.table) {
    properties[kCommentProperty] = *comments.table;
  }
  for (const auto& [column, comment] : comments.columns) {
    if (const iceberg::Field* field = schema.find_ignoring_case(column)) {
      schema.fields[field - schema.fields.data()].doc = comment;
    }
  }
}

Comments comments_in(const iceberg::Schema& schema, const iceberg::Properties& properties) {
  Comments comments;
  if (properties.contains(kCommentProperty)) {
    comments.table = properties.at(kCommentProperty);
  }
  for (const iceberg::Field& field : schema.fields) {
    if (!field.doc.empty()) {
      comments.columns[field.name] = field.doc;
    }
  }
  return comments;
}

}  // namespace

std::optional<iceberg::View> find_view(const pipeline::Environment& environment, const config::TableRef& name) {
  catalog::ViewCatalog* views = environment.catalogs.of(name).views();
  return views == nullptr ? std::nullopt : views->find(name.name);
}

void create_view(const pipeline::Environment& environment, const config::TableRef& name, const std::string& select,
                 const std::string& default_namespace, const std::string& place) {
  catalog::ViewCatalog& views = views_to_change(environment, name);
  sql::Session own(environment.context);
  sql::Session& session = environment.session != nullptr ? *environment.session : own;
  iceberg::View view{.sql = sql::as_subquery(select),
                     .default_namespace = default_namespace.empty() ? name.name.name_space : default_namespace};
  try {
    QueryBinder binder(environment, session, {.default_namespace = view.default_namespace});
    binder.refuse_to_read(name);
    // As a subquery, so that columns with one name are told apart as its readers will see them.
    view.schema = schema_of_view(*session.describe(fmt::format("FROM ({})", binder.bind(select, place))));
    session.release_sources();
  } catch (const Error& error) {
    throw placed(error, place);
  }
  if (const std::optional<iceberg::View> earlier = views.find(name.name)) {
    view.properties = earlier->properties;
    put_comments(comments_in(earlier->schema, {}), view.schema, view.properties);
    if (earlier->sql == view.sql && earlier->default_namespace == view.default_namespace &&
        earlier->schema.fields == view.schema.fields) {
      return;
    }
  }
  views.put(name.name, view);
}

void set_comments(const pipeline::Environment& environment, const config::TableRef& name, const Comments& comments) {
  if (const std::optional<iceberg::View> earlier = find_view(environment, name); earlier && earlier->sql) {
    iceberg::View view = *earlier;
    put_comments(comments, view.schema, view.properties);
    if (view.schema != earlier->schema || view.properties != earlier->properties) {
      views_to_change(environment, name).put(name.name, view);
    }
    return;
  }
  maintenance::Subject subject = lifecycle::subject_of(environment, name);
  maintenance::commit_metadata(environment.context, subject, [&](const iceberg::TableMetadata& metadata) {
    iceberg::Schema schema = metadata.schema();
    iceberg::Properties properties = metadata.properties;
    put_comments(comments, schema, properties);
    catalog::TableCommit commit{.requirements = {iceberg::AssertCurrentSchema{metadata.current_schema_id}},
                                .updates = maintenance::property_updates(metadata.properties, properties)};
    if (schema != metadata.schema()) {
      schema.id = pipeline::schema_id_for(metadata, schema);
      if (!std::ranges::contains(metadata.schemas, schema)) {
        commit.updates.emplace_back(iceberg::AddSchema{schema});
      }
      commit.updates.emplace_back(iceberg::SetCurrentSchema{schema.id});
    }
    return commit;
  });
}

Comments comments_of(const pipeline::Environment& environment, const config::TableRef& name) {
  if (const std::optional<iceberg::View> view = find_view(environment, name)) {
    return comments_in(view->schema, view->properties);
  }
  const iceberg::Table table = environment.catalogs.of(name).load(name.name);
  return comments_in(table.metadata->schema(), table.metadata->properties);
}

std::vector<ListedTable> list_tables(const pipeline::Environment& environment,
                                     const std::optional<std::string>& name_space) {
  const config::TableRef place = name_space ? config::TableRef::parse(*name_space + ".any") : config::TableRef{};
  catalog::Catalog& catalog = environment.catalogs.of(place);
  std::vector<ListedTable> listed;
  const auto add = [&](std::span<const catalog::TableName> names, bool are_views) {
    for (const catalog::TableName& name : names) {
      listed.push_back({config::TableRef{place.catalog, name}.to_string(), are_views});
    }
  };
  add(name_space ? catalog.list_in(place.name.name_space) : catalog.list(), /*are_views=*/false);
  if (catalog::ViewCatalog* views = catalog.views()) {
    add(name_space ? views->list_in(place.name.name_space) : views->list(), /*are_views=*/true);
  }
  std::ranges::sort(listed, {}, &ListedTable::name);
  return listed;
}

}  // namespace floeline::app
