#include "observability/lineage.h"

#include <algorithm>
#include <map>
#include <mutex>

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "base/text.h"
#include "maintenance/locations.h"
#include "observability/lineage_sender.h"
#include "observability/run_record.h"
#include "observability/times.h"
#include "remote/environment.h"
#include "remote/url.h"
#include "sources/source.h"

namespace floeline::observability {
namespace {

constexpr const char* kProducer = "urn:floeline:" FLOELINE_VERSION;

Json facet(std::string_view version, std::string_view name, Json fields) {
  fields["_producer"] = kProducer;
  fields["_schemaURL"] = fmt::format("https://openlineage.io/spec/facets/{0}/{1}.json#/$defs/{1}", version, name);
  return fields;
}

Json dataset(std::string_view name_space, std::string_view name) {
  return {{"namespace", name_space}, {"name", name}, {"facets", Json::object()}};
}

/// Named by its location, as Spark's integration names an Iceberg table, so that the two graphs join.
Json table_dataset(const config::TableRef& name, const iceberg::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const std::string location = maintenance::normal_location(metadata.location);
  const std::vector<std::string> parts = split(location, '/');
  const bool is_local = parts.size() < 2 || parts[0].empty();
  Json json = is_local ? dataset("file", location)
                       : dataset(fmt::format("{}//{}", parts[0], parts[1]), join(std::span(parts).subspan(2), "/"));
  Json fields = Json::array();
  for (const iceberg::Field& field : metadata.schema().fields) {
    fields.push_back({{"name", field.name}, {"type", iceberg::to_string(field.type)}});
  }
  const Json link = {{"namespace", name.catalog.empty() ? "default" : name.catalog},
                     {"name", name.name.to_string()},
                     {"type", "TABLE"}};
  Json& facets = json["facets"];
  facets["schema"] = facet("1-2-0", "SchemaDatasetFacet", {{"fields", fields}});
  facets["symlinks"] = facet("1-0-1", "SymlinksDatasetFacet", {{"identifiers", Json::array({link})}});
  facets["storage"] = facet("1-0-1", "StorageDatasetFacet", {{"storageLayer", "iceberg"}, {"fileFormat", "parquet"}});
  if (const iceberg::Snapshot* head = metadata.head()) {
    facets["version"] = facet("1-0-1", "DatasetVersionDatasetFacet", {{"datasetVersion", std::to_string(head->id)}});
  }
  return json;
}

Json sink_dataset(const config::Sink& sink) {
  if (const auto* kafka = std::get_if<config::KafkaSink>(&sink.kind)) {
    return dataset("kafka://" + split(kafka->brokers, ',').front(), kafka->topic);
  }
  const auto& index = std::get<config::OpenSearchSink>(sink.kind);
  return dataset(fmt::format("opensearch://{}", remote::split_url(index.url).host), index.index);
}

Json inputs_of(const WatchedRun& run) {
  Json inputs = Json::array();
  for (const sources::SourcePtr& source : run.pipeline->sources) {
    if (source->table() == nullptr) {
      for (const sources::Dataset& named : source->lineage()) {
        inputs.push_back(dataset(named.name_space, named.name));
      }
    } else if (const auto opened = run.tables.find(source->table()->to_string()); opened != run.tables.end()) {
      inputs.push_back(table_dataset(*source->table(), opened->second));
    }
  }
  return inputs;
}

Json assertions_on(const std::string& table, std::span<const pipeline::AuditResult> audits) {
  Json assertions = Json::array();
  for (const pipeline::AuditResult& audit : audits) {
    if (audit.table == table) {
      assertions.push_back({{"assertion", audit.name}, {"success", audit.failing_rows == 0}});
    }
  }
  return assertions;
}

/// A target that is still to be made has no location to be named by.
Json outputs_of(const WatchedRun& run, const pipeline::RunResult& result) {
  Json outputs = Json::array();
  for (const config::Target& target : run.pipeline->targets) {
    std::ranges::transform(target.sinks, std::back_inserter(outputs), sink_dataset);
    const std::string name = target.table.to_string();
    const auto written = std::ranges::find(result.targets, name, &pipeline::TargetResult::table);
    const bool is_written = written != result.targets.end() && written->stored.metadata;
    if (!is_written && !run.tables.contains(name)) {
      continue;
    }
    Json& output =
        outputs.emplace_back(table_dataset(target.table, is_written ? written->stored : run.tables.at(name)));
    if (is_written && written->is_published) {
      output["outputFacets"]["outputStatistics"] =
          facet("1-0-2", "OutputStatisticsOutputDatasetFacet",
                {{"rowCount", written->counts.inserted + written->counts.updated}});
    }
    if (const Json assertions = assertions_on(name, result.audits); !assertions.empty()) {
      output["facets"]["dataQualityAssertions"] =
          facet("1-1-0", "DataQualityAssertionsDatasetFacet", {{"assertions", assertions}});
    }
  }
  return outputs;
}

class LineageOutlet final : public Outlet {
 public:
  LineageOutlet(const Context& context, std::string url, remote::Headers headers)
      : context_(context),
        namespace_(remote::first_variable({"OPENLINEAGE_NAMESPACE"}).value_or("default")),
        sender_(context, std::move(url), std::move(headers)) {}

  void work_began(const WatchedRun& run) override {
    const std::scoped_lock lock(mutex_);
    run_uuids_[run.pipeline->name] = context_.random.uuid();
    send("START", run.started_ms, run, {});
  }

  void run_ended(const WatchedRun& run, const pipeline::RunResult& result) override {
    if (run.has_begun_work) {
      const std::scoped_lock lock(mutex_);
      const std::optional<Error> failure = result.failure();
      const char* unfinished = failure && failure->kind() == ErrorKind::Interrupted ? "ABORT" : "FAIL";
      send(failure ? unfinished : "COMPLETE", run.started_ms + result.duration_ms, run, result);
    }
  }

 private:
  void send(std::string_view type, std::int64_t time_ms, const WatchedRun& run, const pipeline::RunResult& result) {
    const Json tag = {{"key", "floeline_run_id"}, {"value", run.id}, {"source", "FLOELINE"}};
    Json run_facets = {{"tags", facet("1-0-0", "TagsRunFacet", {{"tags", Json::array({tag})}})}};
    if (const std::optional<Error> failure = result.failure()) {
      run_facets["errorMessage"] =
          facet("1-0-1", "ErrorMessageRunFacet", {{"message", headline_of(*failure)}, {"programmingLanguage", "C++"}});
    }
    const config::Target& first = run.pipeline->targets.front();
    // Only a load has no file.
    const std::string job = run.pipeline->file.empty() ? "load." + first.table.to_string() : run.pipeline->name;
    Json job_facets = {
        {"jobType", facet("2-0-4", "JobTypeJobFacet",
                          {{"processingType", "BATCH"}, {"integration", "FLOELINE"}, {"jobType", "JOB"}})}};
    if (run.pipeline->targets.size() == 1 && first.sql) {
      job_facets["sql"] = facet("1-1-0", "SQLJobFacet", {{"query", *first.sql}});
    }
    sender_.send(dump_json({{"eventType", type},
                            {"eventTime", iso_time(time_ms)},
                            {"producer", kProducer},
                            {"schemaURL", "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"},
                            {"run", {{"runId", run_uuids_[run.pipeline->name]}, {"facets", run_facets}}},
                            {"job", {{"namespace", namespace_}, {"name", job}, {"facets", job_facets}}},
                            {"inputs", inputs_of(run)},
                            {"outputs", outputs_of(run, result)}}));
  }

  const Context& context_;
  std::string namespace_;
  std::mutex mutex_;
  /// By pipeline.
  std::map<std::string, std::string> run_uuids_;
  LineageSender sender_;
};

}  // namespace

std::unique_ptr<Outlet> lineage_outlet(const Context& context) {
  const auto server = remote::first_variable({"OPENLINEAGE_URL"});
  if (!server || equals_ignoring_case(remote::first_variable({"OPENLINEAGE_DISABLED"}).value_or(""), "true")) {
    return nullptr;
  }
  remote::Headers headers = {{"content-type", "application/json"}};
  if (const auto key = remote::first_variable({"OPENLINEAGE_API_KEY"})) {
    headers["authorization"] = "Bearer " + *key;
  }
  const std::string endpoint = remote::first_variable({"OPENLINEAGE_ENDPOINT"}).value_or("api/v1/lineage");
  return std::make_unique<LineageOutlet>(
      context, iceberg::join_location(*server, endpoint.substr(endpoint.starts_with('/') ? 1 : 0)), std::move(headers));
}

}  // namespace floeline::observability
