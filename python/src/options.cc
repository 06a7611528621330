#include "options.h"

#include "api/rows.h"
#include "bridge.h"

namespace floeline::python {

void read(nb::handle value, std::string& text) {
  const auto bytes = nb::cast<nb::bytes>(value);
  text.assign(bytes.c_str(), bytes.size());
}

void read(nb::handle value, Names& names) {
  for (const nb::handle name : nb::cast<nb::list>(value)) {
    read(name, names.emplace_back());
  }
}

void read(nb::handle rows, std::shared_ptr<arrow::RecordBatchReader>& reader) {
  reader = api::reader_of(from_python(rows, "the data to load"));
}

namespace {

using python::read;

void read(nb::handle value, bool& flag) { flag = nb::cast<bool>(value); }
void read(nb::handle value, int& number) { number = nb::cast<int>(value); }
void read(nb::handle value, std::optional<int>& number) { number = nb::cast<int>(value); }

void read(nb::handle value, Pairs& pairs) {
  for (const nb::handle pair : nb::cast<nb::list>(value)) {
    read(pair[0], pairs.emplace_back().first);
    read(pair[1], pairs.back().second);
  }
}

void read(nb::handle value, std::map<std::string, std::shared_ptr<arrow::Table>>& tables) {
  for (const nb::handle pair : nb::cast<nb::list>(value)) {
    std::string name;
    read(pair[0], name);
    exec::RowStream rows = from_python(pair[1], name);
    const nb::gil_scoped_release released;
    tables[name] = api::table_of(rows);
  }
}

/// A callback that is given some text of each `Value`.
template <typename Value, typename Text>
std::function<void(const Value&)> callback_of(nb::handle function, Text text) {
  return [callback = share(nb::borrow(function)), text](const Value& value) {
    const nb::gil_scoped_acquire gil;
    (*callback)(as_bytes(std::invoke(text, value)));
  };
}

void read(nb::handle value, std::function<void(const std::string&)>& callback) {
  callback = callback_of<std::string>(value, std::identity());
}

void read(nb::handle value, std::function<void(const Result&)>& callback) {
  callback = callback_of<Result>(value, &Result::json);
}

/// Reads each keyword that is there into its member.
class Keywords {
 public:
  explicit Keywords(nb::handle keywords) : keywords_(nb::cast<nb::dict>(keywords)) {}

  template <typename Member>
  void operator()(const char* name, Member& member) const {
    try {
      if (keywords_.contains(name)) {
        read(keywords_[name], member);
      }
    } catch (const nb::cast_error&) {
      throw nb::type_error(fmt::format("The argument '{}' has the wrong type", name).c_str());
    }
  }

 private:
  nb::dict keywords_;
};

void read(nb::handle keywords, TableOptions& options) {
  const Keywords take(keywords);
  take("identifier", options.identifier);
  take("partition_by", options.partition_by);
  take("sort_by", options.sort_by);
  take("properties", options.properties);
  take("format_version", options.format_version);
  take("on_schema_change", options.on_schema_change);
  take("audits", options.audits);
}

template <typename Options>
void read_planned(const Keywords& take, Options& options) {
  take("full", options.full);
  take("where", options.where);
  take("adopt", options.adopt);
  take("replace_rules", options.replace_rules);
  take("at", options.at);
}

}  // namespace

void read(nb::handle keywords, SessionOptions& options) {
  const Keywords take(keywords);
  take("config", options.config);
  take("catalog", options.catalog);
  take("env", options.env);
  take("threads", options.threads);
  take("memory_limit", options.memory_limit);
  take("spill_dir", options.spill_dir);
  take("log_format", options.log_format);
  take("concurrency", options.concurrency);
  take("on_warning", options.on_warning);
}

void read(nb::handle keywords, Pipelines& pipelines) {
  const Keywords take(keywords);
  take("path", pipelines.path);
  take("select", pipelines.select);
  take("exclude", pipelines.exclude);
  take("variables", pipelines.variables);
}

void read(nb::handle keywords, PlanOptions& options) { read_planned(Keywords(keywords), options); }

void read(nb::handle keywords, RunOptions& options) {
  const Keywords take(keywords);
  read_planned(take, options);
  take("stage", options.stage);
  take("resume", options.resume);
  take("follow", options.follow);
  take("waive", options.waive);
  take("resync", options.resync);
  take("from_date", options.from_date);
  take("to_date", options.to_date);
  take("on_result", options.on_result);
}

void read(nb::handle keywords, LoadOptions& options) {
  const Keywords take(keywords);
  read(keywords, options.table);
  take("write", options.write);
  take("sequence_by", options.sequence_by);
  take("on_update", options.on_update);
  take("replace_rules", options.replace_rules);
  take("track", options.track);
  take("columns", options.columns);
  take("on_error", options.on_error);
  take("again", options.again);
  take("text", options.text);
}

void read(nb::handle keywords, QueryOptions& options) {
  const Keywords take(keywords);
  take("rows", options.rows);
  take("tables", options.with);
  take("place", options.place);
  take("as_of", options.as_of);
  take("default_namespace", options.default_namespace);
}

void read(nb::handle keywords, SyncOptions& options) {
  const Keywords take(keywords);
  read(keywords, options.table);
  take("pipeline", options.pipeline);
  take("default_namespace", options.default_namespace);
  take("place", options.place);
  take("full", options.full);
  take("replace", options.replace);
}

void read(nb::handle keywords, WriteOptions& options) {
  const Keywords take(keywords);
  read(keywords, options.table);
  read(keywords, options.query);
  take("overwrite", options.overwrite);
  take("key", options.key);
  take("merge", options.merge);
  take("remove", options.remove);
}

void read(nb::handle keywords, ViewOptions& options) {
  const Keywords take(keywords);
  take("default_namespace", options.default_namespace);
  take("place", options.place);
}

void read(nb::handle keywords, ScanOptions& options) {
  const Keywords take(keywords);
  take("snapshot", options.snapshot);
  take("ref", options.ref);
  take("as_of", options.as_of);
  take("columns", options.columns);
  take("where", options.where);
}

void read(nb::handle keywords, ChangesOptions& options) {
  const Keywords take(keywords);
  take("from_snapshot", options.from_snapshot);
  take("to_snapshot", options.to_snapshot);
  take("identifier", options.identifier);
}

void read(nb::handle keywords, MaintainOptions& options) {
  const Keywords take(keywords);
  take("only", options.only);
  take("where", options.where);
  take("expire_older_than", options.expire_older_than);
  take("dry_run", options.dry_run);
}

void read(nb::handle keywords, AlterOptions& options) {
  const Keywords take(keywords);
  take("rename_columns", options.rename_columns);
  take("add_columns", options.add_columns);
  take("drop_columns", options.drop_columns);
  take("retype", options.retype);
  take("identifier", options.identifier);
  take("partition_by", options.partition_by);
  take("sort_by", options.sort_by);
  take("properties", options.properties);
  take("remove_properties", options.remove_properties);
  take("format_version", options.format_version);
  take("rename_to", options.rename_to);
  take("yes", options.yes);
  take("dry_run", options.dry_run);
}

void read(nb::handle keywords, DropOptions& options) {
  const Keywords take(keywords);
  take("purge", options.purge);
  take("dry_run", options.dry_run);
}

void read(nb::handle keywords, EraseOptions& options) {
  const Keywords take(keywords);
  take("downstream", options.downstream);
  take("waive", options.waive);
  take("dry_run", options.dry_run);
}

void read(nb::handle keywords, Comments& comments) {
  const Keywords take(keywords);
  Pairs columns;
  take("comment", comments.table);
  take("columns", columns);
  comments.columns = {columns.begin(), columns.end()};
}

}  // namespace floeline::python
