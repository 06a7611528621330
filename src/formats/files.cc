#include "formats/files.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/timed_stage.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "formats/file_survey.h"
#include "formats/find_files.h"
#include "formats/json/known_columns.h"
#include "formats/text/text_file.h"
#include "iceberg/planning/plan_json.h"
#include "io/lookahead.h"
#include "remote/storage_factory.h"

namespace floeline::formats {
namespace {

void check_names(const iceberg::Schema& found, const FileOptions& options) {
  for (const iceberg::Field& field : options.declared) {
    if (found.find_ignoring_case(field.name) == nullptr) {
      throw Error(ErrorKind::Input, "A type is declared for column '{}', which no file has", printable(field.name))
          .with_hint("{}", suggest(field.name, found.names()));
    }
  }
  for (const std::string& name : options.added_columns) {
    if (found.find_ignoring_case(name) != nullptr) {
      throw Error(ErrorKind::Input, "The files have a column named {}, which is the name of {}", name,
                  name == kFileColumn ? "each row's path" : "a column that Floeline adds")
          .with_hint("Rename that column in the files.");
    }
  }
}

iceberg::Type added_type(std::string_view name) {
  using enum iceberg::TypeId;
  return {.id = name == kFileColumn ? String : name == kModifiedColumn ? TimestampTz : Long};
}

exec::Array added_values(std::string_view name, const FoundFile& file, std::int64_t length) {
  return name == kFileColumn
             ? exec::repeated_string(file.location, length)
             : data::repeat(added_type(name), name == kModifiedColumn ? file.modified_ns / 1000 : file.take, length);
}

Json file_to_json(const FoundFile& file, const FileOptions& options) {
  const auto other_name = options.bad_row_names.find(file.location);
  return {{"location", file.location},
          {"path", is_url(file.location) ? "" : std::filesystem::absolute(file.location).string()},
          {"name", file.name},
          {"bad-row-name", other_name == options.bad_row_names.end() ? file.location : other_name->second},
          {"size", file.size},
          {"modified-ns", file.modified_ns},
          {"etag", file.etag},
          {"take", file.take},
          {"splits", Json::array()}};
}

std::shared_ptr<FileAccess> file_from_json(const Json& json, io::Storage* storage) {
  const std::string path = json.at("path");
  if (std::error_code ignored; !path.empty() && !std::filesystem::exists(path, ignored)) {
    throw Error(ErrorKind::NotFound, "An executor cannot find {}", path)
        .with_hint("Put the files on a volume that the driver and the executors all mount at the same path.");
  }
  return std::make_shared<FileAccess>(FoundFile{.location = json.at("location"),
                                                .name = json.at("name"),
                                                .size = json.at("size"),
                                                .modified_ns = json.at("modified-ns"),
                                                .etag = json.at("etag"),
                                                .take = json.at("take")},
                                      storage, path);
}

class FileRows final : public FileRowSource {
 public:
  FileRows(const Context& context, std::vector<FoundFile> found, FileOptions options)
      : context_(context), storage_(options.storage), has_content_(found.size()) {
    constexpr std::int64_t kLargeFileBytes = 4 << 20;
    // Small files are also opened by runs that find nothing to do, which have no stages.
    std::optional<TimedStage> stage;
    if (std::ranges::any_of(found, [](const FoundFile& file) { return file.size > kLargeFileBytes; })) {
      stage.emplace(context.events, "Inferring types");
    }
    for (FoundFile& file : std::exchange(found, {})) {
      places_.push_back(std::make_shared<FileAccess>(std::move(file), storage_.get()));
    }
    const std::vector<std::size_t> split_counts = open_all_files(options);
    for (std::size_t file = 0; file < files_.size(); ++file) {
      for (std::size_t split = 0; split < split_counts[file]; ++split) {
        splits_.push_back({file, split});
      }
    }
    SettledColumns columns = find_columns(options);
    settle(std::move(options), std::move(columns));
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (const auto names = files_[i]->column_names(); names && (has_content_[i] || evidence_.is_empty)) {
        layout_->check_columns(places_[i]->location(), *names);
      }
      if (has_content_[i]) {
        evidence_.headers.push_back(header_of(*files_[i], split_counts[i]));
      }
    }
    std::erase_if(splits_, [&](const FileSplit& split) { return !has_content_[split.file]; });
  }

  FileRows(const Context& context, const Json& task_spec, std::shared_ptr<io::Storage> storage,
           const std::function<void(BadRow)>& on_bad_row)
      : context_(context), storage_(std::move(storage)), rows_(task_spec.at("rows")) {
    auto options = task_spec.at("options").get<FileOptions>();
    options.on_bad_row = task_spec.at("sets-aside").get<bool>() ? on_bad_row : nullptr;
    NameIndex unused;
    std::ranges::for_each(task_spec.at("unused"), [&](const Json& name) { unused.add(name.get<std::string>()); });
    options.is_used = [unused](const std::string& name) { return !unused.find(name); };
    for (const Json& file : task_spec.at("files")) {
      places_.push_back(file_from_json(file, storage_.get()));
      options.bad_row_names[places_.back()->location()] = file.at("bad-row-name");
      places_.back()->hold();
      files_.push_back(open_source_file(context, places_.back(), options));
      keep_if_small(*places_.back());
      for (const Json& split : file.at("splits")) {
        splits_.push_back({files_.size() - 1, files_.back()->adopt_split(split)});
      }
    }
    settle(std::move(options), {.fields = task_spec.at("fields"),
                                .untyped_places = task_spec.at("untyped-places"),
                                .left_out = task_spec.at("left-out")});
  }

  [[nodiscard]] const Evidence& evidence() const override { return evidence_; }
  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_; }
  [[nodiscard]] std::size_t split_count() const override { return splits_.size(); }

  [[nodiscard]] exec::BatchStream open(std::size_t index, std::span<const int> columns) const override {
    const FileSplit& split = splits_[index];
    const int own_count = layout_->schema()->num_fields();
    std::vector<int> own(columns.begin(), columns.end());
    const bool wants_added = std::erase_if(own, [&](int column) { return column >= own_count; }) > 0;
    open_ahead_of(index);
    exec::BatchStream stream = files_[split.file]->read(split.within_file, *layout_, std::move(own));
    if (!wants_added) {
      return stream;
    }
    return [this, stream = std::move(stream), columns = std::vector(std::from_range, columns), own_count,
            &file = places_[split.file]->found()]() mutable {
      exec::Batch batch = stream();
      for (int i = 0; batch && i < std::ssize(columns); ++i) {
        if (const auto& field = schema_->field(columns[i]); columns[i] >= own_count) {
          batch = exec::unwrap(batch->AddColumn(i, field, added_values(field->name(), file, batch->num_rows())));
        }
      }
      return batch;
    };
  }

 private:
  /// Gives the number of each one's splits.
  std::vector<std::size_t> open_all_files(FileOptions& options) {
    std::vector<std::size_t> split_counts(places_.size());
    files_.resize(places_.size());
    const auto open_file = [&](std::size_t i) {
      context_.throw_if_stopped();
      open_ahead(i, places_.size(), [](std::size_t file) { return file; });
      places_[i]->hold();
      files_[i] = open_source_file(context_, places_[i], options);
      split_counts[i] = files_[i]->find_splits();
      keep_if_small(*places_[i]);
    };
    if (!places_.empty()) {
      open_file(0);
      options.other_names.append_range(files_[0]->column_names().value_or(std::vector<std::string>()));
      context_.pool.for_each(places_.size() - 1, [&](std::size_t i) { open_file(i + 1); });
    }
    return split_counts;
  }

  /// Small objects stay in memory for the later passes, while there is room. Any other file is closed.
  void keep_if_small(FileAccess& place) {
    constexpr std::int64_t kMostKeptBytes = std::int64_t{32} << 20;
    const std::int64_t size = place.found().size;
    if (!place.is_small_object() || kept_bytes_.fetch_add(size) + size > kMostKeptBytes) {
      place.release();
    }
  }

  /// Hides the wait for the objects that the next steps of a loop will open.
  void open_ahead(std::size_t step, std::size_t count, const std::function<std::size_t(std::size_t)>& file_of) const {
    if (storage_) {
      io::look_ahead(*storage_, context_.pool.threads(), step, count, [&](std::size_t later) {
        const FileAccess& place = *places_[file_of(later)];
        return place.is_small_object() && place.found().size > 0 && !place.is_held() ? &place.location() : nullptr;
      });
    }
  }

  void open_ahead_of(std::size_t split) const {
    open_ahead(split, splits_.size(), [&](std::size_t later) { return splits_[later].file; });
  }

  [[nodiscard]] FileHeader header_of(const SourceFile& file, std::size_t split_count) const {
    FileHeader header{.split_count = split_count, .columns = file.column_names(), .stores_types = file.stores_types()};
    if (header.columns) {
      for (std::string& name : *header.columns) {
        name = layout_->fields()[layout_->position_of(name)].name;
      }
    }
    return header;
  }

  void settle(FileOptions options, SettledColumns columns) {
    schema_ = layout_.emplace(context_, std::move(options), std::move(columns)).schema();
    for (const std::string& name : layout_->options().added_columns) {
      schema_ =
          exec::unwrap(schema_->AddField(schema_->num_fields(), arrow::field(name, data::to_arrow(added_type(name)))));
    }
  }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    const FileOptions& options = layout_->options();
    Json spec = {{"op", "files"},
                 {"options", options},
                 {"sets-aside", layout_->sets_bad_rows_aside()},
                 {"fields", layout_->fields()},
                 {"untyped-places", layout_->notes().untyped_places},
                 {"left-out", layout_->left_out()},
                 {"unused", Json::array()},
                 {"rows", rows_ / std::ssize(splits_) * static_cast<std::int64_t>(count)}};
    for (const iceberg::Field& field : layout_->fields()) {
      if (!options.uses(field.name)) {
        spec["unused"].push_back(field.name);
      }
    }
    for (std::size_t index = first; index < first + count; ++index) {
      const auto [file, within_file] = splits_[index];
      if (within_file == 0 || index == first) {
        // The rows will be read elsewhere.
        files_[file]->drop_drafts();
        spec["files"].push_back(file_to_json(places_[file]->found(), options));
      }
      spec["files"].back()["splits"].push_back(files_[file]->describe_split(within_file));
      if (places_[file]->is_remote() && !spec.contains("secret")) {
        spec["secret"] = remote::storage_access(*storage_, places_[file]->location());
      }
    }
    return spec;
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

  SettledColumns find_columns(const FileOptions& options) {
    FileSurvey survey(context_, options, files_, splits_, [&](std::size_t split) {
      if (!files_[splits_[split].file]->stores_types()) {
        open_ahead_of(split);
      }
    });
    RowShape shape = survey.run(known_columns(places_, files_, options));
    for (std::size_t file = 0; file < files_.size(); ++file) {
      rows_ += survey.rows()[file];
      has_content_[file] = survey.rows()[file] > 0 || files_[file]->stores_types();
    }
    evidence_.is_empty = !std::ranges::contains(has_content_, true);
    const bool has_header = mention_headers(shape, options);
    if (shape.fields().empty() || (evidence_.is_empty && !has_header)) {
      // With no file, or no readable line, the columns can only be those that were expected.
      for (const auto* expected : {&options.target, &options.declared}) {
        for (const iceberg::Field& field : *expected) {
          if (!std::ranges::contains(options.added_columns, field.name)) {
            shape.mention(field.name);
          }
        }
      }
    }
    iceberg::Schema found{.fields = shape.fields()};
    if (found.fields.empty() && !evidence_.is_empty) {
      refuse_without_columns();
    }
    check_names(found, options);
    evidence_.typed = shape.typed_fields();
    evidence_.untyped = shape.untyped_names();
    evidence_.shown = shape.shown_fields();
    const auto is_used = [&](const std::string& name) { return options.uses(name); };
    evidence_.lacks_types = evidence_.is_empty && (!has_header || std::ranges::any_of(evidence_.untyped, is_used));
    for (const iceberg::Field& field : found.fields) {
      if (options.keeps_unused && !is_used(field.name) &&
          std::ranges::any_of(files_, [&](const auto& file) { return file->may_not_fit(field); })) {
        evidence_.left_out.push_back(field.name);
      }
    }
    SettledColumns columns{.fields = std::move(found.fields),
                           .untyped_places = untyped_places(evidence_.shown),
                           .left_out = evidence_.left_out};
    survey.keep_drafts_for(columns);
    return columns;
  }

  /// The first bad row gives the most useful message.
  [[noreturn]] void refuse_without_columns() const {
    std::optional<BadRow> first;
    const Layout layout(context_,
                        {.on_bad_row = [&](BadRow row) { first = first ? std::move(first) : std::move(row); }}, {});
    const std::size_t file = std::ranges::find(has_content_, true) - has_content_.begin();
    files_[file]->read(0, layout, {})();
    const bool is_misencoded = first && !is_utf8(first->bytes);
    throw Error(ErrorKind::Input, "{} has no columns{}", places_[file]->location(),
                first ? fmt::format(": line {}: {}", first->line, first->reason) : "")
        .with_hint("{}",
                   is_misencoded ? kEncodingHint : R"(JSON Lines has one object on each line, such as {"id": 1}.)");
  }

  const Context& context_;
  std::shared_ptr<io::Storage> storage_;
  std::vector<std::shared_ptr<FileAccess>> places_;
  std::atomic<std::int64_t> kept_bytes_ = 0;
  std::vector<std::unique_ptr<SourceFile>> files_;
  /// For each file, whether it has a record or stores types.
  std::vector<bool> has_content_;
  std::vector<FileSplit> splits_;
  std::int64_t rows_ = 0;
  Evidence evidence_;
  std::optional<Layout> layout_;
  exec::SchemaPtr schema_;
};

}  // namespace

std::shared_ptr<FileRowSource> open_files(const Context& context, std::vector<FoundFile> files, FileOptions options) {
  return std::make_shared<FileRows>(context, std::move(files), std::move(options));
}

std::shared_ptr<FileRowSource> open_files(const Context& context, const std::vector<std::string>& paths,
                                          FileOptions options) {
  std::vector<FoundFile> files;
  std::ranges::transform(paths, std::back_inserter(files), local_file);
  return open_files(context, std::move(files), std::move(options));
}

exec::RowSourcePtr open_file_spec(const Context& context, const Json& task_spec, std::shared_ptr<io::Storage> storage,
                                  const std::function<void(BadRow)>& on_bad_row) {
  return std::make_shared<FileRows>(context, task_spec, std::move(storage), on_bad_row);
}

}  // namespace floeline::formats
