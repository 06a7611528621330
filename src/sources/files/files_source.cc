#include "sources/files/files_source.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "sources/files/file_columns.h"
#include "sql/syntax/output_names.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

const config::FileSource& config_of(const FileUse& use) { return std::get<config::FileSource>(use.source->kind); }

/// A file of no bytes is passed over, since its writer may have only just created it.
std::vector<std::string> matching_files(const RunScope& scope, const FileUse& use) {
  std::vector<std::string> found = formats::find_files(scope.pipeline.folder, config_of(use).pattern);
  std::erase_if(found, [](const std::string& path) {
    std::error_code reported_when_read;
    return std::filesystem::file_size(path, reported_when_read) == 0;
  });
  return found;
}

void take_files(const RunScope& scope, WriteMode mode, FileUse& use, const FileLedger& taken) {
  if (mode != WriteMode::Sync) {
    use.ledger = taken;
  }
  use.paths = use.ledger.take(scope.environment.context, matching_files(scope, use));
  use.has_changes = !use.ledger.has_same_files(taken);
  if (!use.has_changes) {
    use.ledger = taken;
  }
}

/// Without a file there are no columns to check the query against, and nothing to do. A published sync target has got
/// by without one, and may need recomputing all the same.
bool awaits_files(const TargetPlan& plan) {
  const auto is_idle = [](const FileUse& use) { return !use.has_changes && use.paths.empty(); };
  return !plan.files.empty() && std::ranges::all_of(plan.files, is_idle) &&
         std::ranges::none_of(plan.tables, &TableUse::has_moved) &&
         std::ranges::none_of(plan.topics, &TopicUse::has_moved) && !(plan.mode == WriteMode::Sync && plan.previous);
}

formats::FileOptions options_for(TargetPlan& plan, const FileUse& use, std::span<const std::string> identifier,
                                 const sql::OutputNames& names) {
  formats::FileOptions options = file_options_for(plan.target, identifier, config_of(use).columns);
  if (!plan.config.is_copy()) {
    // The target says nothing of a column that the query computes, nor of NULLs that the query may filter out.
    std::erase_if(options.target, [&](const iceberg::Field& field) {
      return plan.computes(names, field.name) || field.name == kFileColumn;
    });
    std::erase_if(options.not_null, [&](const std::string& name) { return plan.computes(names, name); });
    std::ranges::for_each(options.target, [](iceberg::Field& field) { field.required = false; });
    // A declared column that the query names is no misspelling, so the files need not have it.
    std::ranges::copy_if(options.declared, std::back_inserter(options.earlier),
                         [&](const iceberg::Field& field) { return names.mentions(field.name); });
  }
  options.text = config_of(use).text;
  options.stored_types_win = plan.mode == WriteMode::Sync && options.may_promote;
  options.with_file_column = names.mentions(kFileColumn);
  if (config_of(use).quarantine_bad_rows) {
    options.on_bad_row = [&plan](formats::BadRow row) { plan.quarantine.add(std::move(row)); };
  }
  return options;
}

/// With no new files to read, the query still needs the source's columns, which an old one shows.
std::vector<std::string> files_to_open(const RunScope& scope, const FileUse& use) {
  if (!use.paths.empty()) {
    return use.paths;
  }
  const std::vector<std::string> found = matching_files(scope, use);
  return found.empty() ? found : std::vector{found.back()};
}

exec::RowSourcePtr declared_rows(const FileUse& use, formats::FileOptions options) {
  if (options.declared.empty()) {
    throw Error(ErrorKind::NotFound, "{}: no file matches {}", use.source->place, printable(config_of(use).pattern))
        .with_hint("Add a file, or declare the source's columns so that it can be empty.");
  }
  if (options.with_file_column) {
    options.declared.push_back({.name = kFileColumn, .type = {.id = iceberg::TypeId::String}});
  }
  return exec::rows_of(data::to_arrow(options.declared), {});
}

/// Sets the use's rows. A query over batches sees the columns of earlier ones, so that it binds as it did then.
formats::Evidence open_rows(const RunScope& scope, TargetPlan& plan, FileUse& use, const FileLedger& taken,
                            std::span<const std::string> identifier) {
  const Context& context = scope.environment.context;
  const sql::OutputNames names(plan.query);
  formats::FileOptions options = options_for(plan, use, identifier, names);
  const std::vector<std::string> paths = files_to_open(scope, use);
  const bool is_sync = plan.mode == WriteMode::Sync;
  if (paths.empty() && (is_sync || taken.columns().empty())) {
    use.rows = declared_rows(use, std::move(options));
    use.parts = {{.rows = use.rows}};
    return {};
  }
  // A sync target depends on the present files alone, as long as they have rows.
  auto files = is_sync ? formats::open_files(context, paths, options) : nullptr;
  if (!files || files->evidence().is_empty) {
    if (!plan.config.is_copy()) {
      options.earlier.insert(options.earlier.begin(), taken.columns().begin(), taken.columns().end());
    }
    files = formats::open_files(context, paths, std::move(options));
  }
  const bool has_rows = !use.paths.empty() && !files->evidence().is_empty;
  use.rows = has_rows ? files : no_rows_like(*files, [&](const std::string& name) { return names.mentions(name); });
  use.parts = {{.rows = use.rows}};
  if (has_rows) {
    use.parts = parts_of(files, {});
  }
  if (!plan.computes(names, plan.config.sequence_by.value_or(""))) {
    refuse_guessed_text_sequence(plan.target, *files, config_of(use).columns);
  }
  if (use.has_changes) {
    use.ledger.remember(files->evidence().typed);
  }
  return files->evidence();
}

}  // namespace

std::optional<std::vector<std::string>> open_file_sources(const RunScope& scope, TargetPlan& plan,
                                                          std::span<const std::string> identifier) {
  std::vector<FileLedger> taken;
  for (FileUse& use : plan.files) {
    taken.emplace_back(plan.target.table(), plan.previous_offset<commit::FilesOffset>(use.source->name));
    take_files(scope, plan.mode, use, taken.back());
  }
  if (awaits_files(plan)) {
    return std::nullopt;
  }
  std::vector<std::string> untyped;
  bool lacks_types = false;
  for (std::size_t i = 0; i < plan.files.size(); ++i) {
    FileUse& use = plan.files[i];
    const formats::Evidence evidence = open_rows(scope, plan, use, taken[i], identifier);
    untyped.insert(untyped.end(), evidence.untyped.begin(), evidence.untyped.end());
    lacks_types = lacks_types || evidence.lacks_types;
    if (evidence.is_empty && plan.mode != WriteMode::Sync && plan.target.exists()) {
      // They are not worth a commit, and are taken with the next files that have rows.
      use.paths.clear();
      use.ledger = taken[i];
      use.has_changes = false;
    }
  }
  if ((lacks_types && !plan.target.exists()) || awaits_files(plan)) {
    tell_of_no_rows(scope.environment.context, plan.target);
    return std::nullopt;
  }
  return untyped;
}

}  // namespace floeline::pipeline
