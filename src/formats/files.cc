#include "formats/files.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/timed_stage.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "formats/json/known_columns.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::formats {
namespace {

const std::string kFileColumn = "_file";

void check_names(const iceberg::Schema& found, const FileOptions& options) {
  for (const iceberg::Field& field : options.declared) {
    if (found.find_ignoring_case(field.name) == nullptr) {
      throw Error(ErrorKind::Input, "A type is declared for column '{}', which no file has", printable(field.name))
          .with_hint("{}", suggest(field.name, found.names()));
    }
  }
  if (options.with_file_column && found.find_ignoring_case(kFileColumn) != nullptr) {
    throw Error(ErrorKind::Input, "The files have a column named {}, which is the name of each row's path", kFileColumn)
        .with_hint("Rename that column in the files.");
  }
}

constexpr std::uintmax_t kLargeFileBytes = 4 << 20;

std::uintmax_t size_or_zero(const std::string& path) {
  std::error_code reported_when_read;
  const std::uintmax_t size = std::filesystem::file_size(path, reported_when_read);
  return reported_when_read ? 0 : size;
}

void check_size(const std::string& path, std::uintmax_t planned_size) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    throw Error(ErrorKind::NotFound, "An executor cannot find {}", path)
        .with_hint("Put the files on a volume that the driver and the executors all mount at the same path.");
  }
  if (size_or_zero(path) != planned_size) {
    throw Error(ErrorKind::Transient, "{} changed after the run began", path)
        .with_hint("Run it again once the file is complete. Write files elsewhere, then move them into place.");
  }
}

bool is_text(const SourceFile& file) { return file.typed_columns().empty(); }

class FileRows final : public FileRowSource {
 public:
  FileRows(const Context& context, std::vector<std::string> paths, FileOptions options)
      : paths_(std::move(paths)), files_(paths_.size()), has_content_(paths_.size()) {
    // Small files are also opened by runs that find nothing to do, which have no stages.
    std::optional<TimedStage> stage;
    std::ranges::transform(paths_, std::back_inserter(sizes_), size_or_zero);
    if (std::ranges::any_of(sizes_, [](std::uintmax_t size) { return size > kLargeFileBytes; })) {
      stage.emplace(context.events, "Inferring types");
    }
    if (!paths_.empty()) {
      files_[0] = open_source_file(context, paths_[0], options);
      options.other_names.append_range(files_[0]->column_names().value_or(std::vector<std::string>()));
      context.pool.for_each(paths_.size() - 1, [&](std::size_t i) {
        context.throw_if_stopped();
        files_[i + 1] = open_source_file(context, paths_[i + 1], options);
      });
    }
    for (std::size_t file = 0; file < files_.size(); ++file) {
      for (std::size_t split = 0; split < files_[file]->split_count(); ++split) {
        splits_.push_back({file, split});
      }
    }
    std::vector<iceberg::Field> fields = find_columns(context, options);
    settle(context, std::move(options), std::move(fields));
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (const auto names = files_[i]->column_names(); names && (has_content_[i] || evidence_.is_empty)) {
        layout_->check_columns(paths_[i], *names);
      }
      if (has_content_[i]) {
        evidence_.headers.push_back(header_of(*files_[i]));
      }
    }
    std::erase_if(splits_, [&](const Split& split) { return !has_content_[split.file]; });
  }

  FileRows(const Context& context, const Json& task_spec, const std::function<void(BadRow)>& on_bad_row) {
    auto options = task_spec.at("options").get<FileOptions>();
    options.on_bad_row = task_spec.at("sets-aside").get<bool>() ? on_bad_row : nullptr;
    for (const Json& file : task_spec.at("files")) {
      const std::string path = file.at("path");
      check_size(path, file.at("size"));
      options.bad_row_names[path] = file.at("bad-row-name");
      paths_.push_back(file.at("name"));
      files_.push_back(open_source_file(context, path, options));
      for (std::size_t split = 0; split < files_.back()->split_count(); ++split) {
        if (is_text(*files_.back()) || (split >= file.at("first") && split <= file.at("last"))) {
          splits_.push_back({files_.size() - 1, split});
        }
      }
    }
    rows_ = task_spec.at("rows");
    settle(context, std::move(options), task_spec.at("fields"));
  }

  [[nodiscard]] const Evidence& evidence() const override { return evidence_; }
  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_; }
  [[nodiscard]] std::size_t split_count() const override { return splits_.size(); }

  [[nodiscard]] exec::BatchStream open(std::size_t index, std::span<const int> columns) const override {
    const Split& split = splits_[index];
    const int file_column = layout_->schema()->num_fields();
    std::vector<int> stored(columns.begin(), columns.end());
    const bool wants_path = std::erase(stored, file_column) > 0;
    exec::BatchStream stream = files_[split.file]->read(split.within_file, *layout_, std::move(stored));
    if (!wants_path) {
      return stream;
    }
    const auto position = static_cast<int>(std::ranges::find(columns, file_column) - columns.begin());
    return [stream = std::move(stream), position, &path = paths_[split.file]]() mutable -> exec::Batch {
      const exec::Batch batch = stream();
      return batch
                 ? exec::unwrap(batch->AddColumn(position, kFileColumn, exec::repeated_string(path, batch->num_rows())))
                 : nullptr;
    };
  }

 private:
  struct Split {
    std::size_t file;
    std::size_t within_file;
  };

  [[nodiscard]] FileHeader header_of(const SourceFile& file) const {
    FileHeader header{
        .split_count = file.split_count(), .columns = file.column_names(), .stores_types = !is_text(file)};
    if (header.columns) {
      for (std::string& name : *header.columns) {
        name = layout_->fields()[layout_->position_of(name)].name;
      }
    }
    return header;
  }

  void settle(const Context& context, FileOptions options, std::vector<iceberg::Field> fields) {
    schema_ = layout_.emplace(context, std::move(options), std::move(fields)).schema();
    if (layout_->options().with_file_column) {
      schema_ = exec::unwrap(schema_->AddField(schema_->num_fields(), arrow::field(kFileColumn, arrow::utf8())));
    }
  }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    const FileOptions& options = layout_->options();
    Json files = Json::array();
    for (std::size_t index = first; index < first + count; ++index) {
      const auto [file, within_file] = splits_[index];
      const std::string& path = paths_[file];
      if (within_file == 0 || (index == first && !is_text(*files_[file]))) {
        files.push_back({{"path", std::filesystem::absolute(path).string()},
                         {"name", path},
                         {"bad-row-name", options.bad_row_names.contains(path) ? options.bad_row_names.at(path) : path},
                         {"size", sizes_[file]},
                         {"first", within_file}});
      }
      if (!files.empty()) {
        files.back()["last"] = within_file;
      }
    }
    return {{"op", "files"},
            {"options", options},
            {"sets-aside", layout_->sets_bad_rows_aside()},
            {"fields", layout_->fields()},
            {"rows", rows_ / std::ssize(splits_) * static_cast<std::int64_t>(count)},
            {"files", std::move(files)}};
  }

  /// Splits are surveyed in parallel and merged in order, a wave at a time so that few shapes are held at once.
  RowShape survey(const Context& context, const RowShape& known) {
    const std::size_t wave_size = context.pool.threads() * 16;
    RowShape all = known;
    for (std::size_t first = 0; first < splits_.size(); first += wave_size) {
      std::vector<RowShape> shapes(std::min(wave_size, splits_.size() - first), known);
      std::vector<std::int64_t> rows(shapes.size());
      context.pool.for_each(shapes.size(), [&](std::size_t i) {
        context.throw_if_stopped();
        const Split& split = splits_[first + i];
        rows[i] = files_[split.file]->survey(split.within_file, shapes[i]);
      });
      for (std::size_t i = 0; i < shapes.size(); ++i) {
        all.merge(shapes[i]);
        rows_ += rows[i];
        const std::size_t file = splits_[first + i].file;
        has_content_[file] = has_content_[file] || rows[i] > 0 || !files_[file]->typed_columns().empty();
      }
    }
    return all;
  }

  /// A header with no rows adds only its declared columns, unless all files are empty. False if no file has a header.
  bool mention_headers(RowShape& shape, const FileOptions& options) const {
    const iceberg::Schema declared{.fields = options.declared};
    bool found = false;
    for (const auto& file : files_) {
      for (const std::string& name : file->column_names().value_or(std::vector<std::string>())) {
        found = true;
        if (evidence_.is_empty || declared.find_ignoring_case(name) != nullptr) {
          shape.mention(name);
        }
      }
    }
    return found;
  }

  std::vector<iceberg::Field> find_columns(const Context& context, const FileOptions& options) {
    RowShape shape = survey(context, known_columns(paths_, files_, options));
    evidence_.is_empty = !std::ranges::contains(has_content_, true);
    const bool has_header = mention_headers(shape, options);
    if (shape.fields().empty() || (evidence_.is_empty && !has_header)) {
      // With no file, or no readable line, the columns can only be those that were expected.
      for (const auto* expected : {&options.target, &options.declared}) {
        for (const iceberg::Field& field : *expected) {
          if (!options.with_file_column || field.name != kFileColumn) {
            shape.mention(field.name);
          }
        }
      }
    }
    iceberg::Schema found{.fields = shape.fields()};
    if (found.fields.empty() && !evidence_.is_empty) {
      refuse_without_columns(context);
    }
    check_names(found, options);
    evidence_.typed = shape.typed_fields();
    evidence_.untyped = shape.untyped_names();
    evidence_.lacks_types = evidence_.is_empty && (!has_header || !evidence_.untyped.empty());
    return std::move(found.fields);
  }

  /// The first bad row gives the most useful message.
  [[noreturn]] void refuse_without_columns(const Context& context) const {
    std::optional<BadRow> first;
    const Layout layout(context, {.on_bad_row = [&](BadRow row) { first = first ? std::move(first) : std::move(row); }},
                        {});
    const std::size_t file = std::ranges::find(has_content_, true) - has_content_.begin();
    files_[file]->read(0, layout, {})();
    throw Error(ErrorKind::Input, "{} has no columns{}", paths_[file],
                first ? fmt::format(": line {}: {}", first->line, first->reason) : "")
        .with_hint("JSON Lines has one object on each line, such as {{\"id\": 1}}.");
  }

  std::vector<std::string> paths_;
  std::vector<std::uintmax_t> sizes_;
  std::vector<std::unique_ptr<SourceFile>> files_;
  /// For each file, whether it has a record or stores types.
  std::vector<bool> has_content_;
  std::vector<Split> splits_;
  std::int64_t rows_ = 0;
  Evidence evidence_;
  std::optional<Layout> layout_;
  exec::SchemaPtr schema_;
};

}  // namespace

std::shared_ptr<FileRowSource> open_files(const Context& context, const std::vector<std::string>& paths,
                                          FileOptions options) {
  return std::make_shared<FileRows>(context, paths, std::move(options));
}

exec::RowSourcePtr open_file_spec(const Context& context, const Json& task_spec,
                                  const std::function<void(BadRow)>& on_bad_row) {
  return std::make_shared<FileRows>(context, task_spec, on_bad_row);
}

}  // namespace floeline::formats
