#pragma once

#include <functional>
#include <map>

#include "base/context.h"
#include "base/hash.h"
#include "exec/rows.h"
#include "formats/found_file.h"
#include "iceberg/types/schema.h"
#include "io/storage.h"
#include "io/text_options.h"

namespace floeline::formats {

/// The columns that a source can add: a string, a timestamptz and a long.
constexpr const char* kFileColumn = "_file";
constexpr const char* kModifiedColumn = "_file_modified_at";
constexpr const char* kTakeColumn = "_floeline_take";

/// A record that could not be read.
struct BadRow {
  std::string file;
  /// Where it starts, from 1: the line in a text file, or the row in Parquet.
  std::int64_t line = 0;
  /// Such as "expected 11 fields, found 12".
  std::string reason;
  /// The record as it stands in the file. For Parquet, its values as text.
  std::string bytes;
};

struct FileOptions {
  /// These types win. Naming a column that no file has is an error.
  std::vector<iceberg::Field> declared;
  /// The target's columns, whose types come next, and whose spelling is taken when a name differs only in case. A
  /// value fits if it fits the type or, with `may_promote`, a legal promotion of it, which the schema then shows.
  /// NULL in a required one is a bad row. Here and in `earlier`, `unknown` at any depth is a type yet to be inferred.
  std::vector<iceberg::Field> target;
  bool may_promote = true;
  /// The columns of earlier files. Their types come next, and widen as values need. Those that no file has are NULL.
  std::vector<iceberg::Field> earlier;
  /// Unless its type is declared, a number with leading zeros is a bad row here: `007` must not replace row 7.
  std::vector<std::string> identifier;
  /// NULL in these columns is a bad row too.
  std::vector<std::string> not_null;
  int format_version = 2;
  /// Which of kFileColumn, kModifiedColumn and kTakeColumn come last, in this order.
  std::vector<std::string> added_columns;
  /// Called, from any thread, for each bad row each time its split is read. If empty, a bad row is thrown as Input.
  std::function<void(BadRow)> on_bad_row;
  /// What a bad row calls its file, where that is not the path as given.
  std::map<std::string, std::string> bad_row_names;
  /// If not empty, only these records are read: by the file's location and the BadRow's line, its bytes.
  std::map<std::string, std::map<std::int64_t, std::string>> only_records;
  /// A longer record of a text file is a bad row, of which only the start is kept.
  std::int64_t max_record_bytes = std::int64_t{256} << 20;
  io::TextOptions text;
  /// Beside the names above, those that a CSV header may spell with other spacing, as "Video ID" does video_id.
  std::vector<std::string> other_names;
  /// A type that a file stores comes before the target's, except in the identifier.
  bool stored_types_win = false;
  /// Serves URLs. Local files need none.
  std::shared_ptr<io::Storage> storage;
  /// The target's top-level columns whose types were inferred. With `may_promote`, whole numbers in them, at any depth,
  /// become doubles if values or stored types need it.
  std::vector<std::string> inferred;
  /// Empty if every column is used. A column for which it is false never fails a file or a row, and gives no warning.
  /// It is called from any thread.
  std::function<bool(const std::string& name)> is_used;
  /// Otherwise an unused column is an untyped string, and all NULL. With it, such a column is read as usual unless that
  /// could fail. Then it is plain strings in text, and in Parquet it is all NULL and in Evidence::left_out.
  bool keeps_unused = false;

  /// Under `only_records`.
  [[nodiscard]] bool wants(const std::string& file, std::int64_t line, std::string_view bytes) const {
    const std::map<std::int64_t, std::string>& records = only_records.at(file);
    return records.contains(line) && records.at(line) == bytes;
  }
  [[nodiscard]] bool uses(const std::string& name) const { return !is_used || is_used(name); }
  [[nodiscard]] bool decodes(const std::string& name) const { return keeps_unused || uses(name); }
};

/// The columns of one file that has content.
struct FileHeader {
  std::size_t split_count = 0;
  /// As the source spells them, with those of its folders. None for JSON, in which a field that is left out is NULL.
  std::optional<std::vector<std::string>> columns;
  bool stores_types = false;
};

/// What some files show about their columns.
struct Evidence {
  /// The columns whose type is declared or inferred from a value, without any nested members that have no type yet.
  std::vector<iceberg::Field> typed;
  /// The columns that have had no value but NULL or `{}`, and so default to string.
  std::vector<std::string> untyped;
  /// The files are all text, and have no record.
  bool is_empty = false;
  /// They are empty, and have no header or one with an untyped column. No table can be created from them.
  bool lacks_types = false;
  /// In the order of the splits.
  std::vector<FileHeader> headers;
  /// Every column but the added ones, with `unknown` wherever no value has shown a type. The schema has string there,
  /// and the rows NULL.
  std::vector<iceberg::Field> shown;
  /// See FileOptions::keeps_unused.
  std::vector<std::string> left_out;
};

class FileRowSource : public exec::RowSource {
 public:
  [[nodiscard]] virtual const Evidence& evidence() const = 0;
};

/// CSV, JSON Lines and Parquet files as one source, in the order given, with every column that any of them or their
/// folders has. Its types are those of data/columns/arrow_types.h. Inference sees every value, and never picks a type
/// that loses information: `007` and `01.10` stay text.
std::shared_ptr<FileRowSource> open_files(const Context& context, std::vector<FoundFile> files, FileOptions options);
/// The same for local paths.
std::shared_ptr<FileRowSource> open_files(const Context& context, const std::vector<std::string>& paths,
                                          FileOptions options);
/// The same for paths in braces, which could otherwise be taken for either.
inline std::shared_ptr<FileRowSource> open_files(const Context& context, std::initializer_list<std::string> paths,
                                                 FileOptions options) {
  return open_files(context, std::vector(paths), std::move(options));
}

/// Opens the rows that a task spec of open_files() describes. If it has URLs, it has a "secret" for their `storage`.
exec::RowSourcePtr open_file_spec(const Context& context, const Json& task_spec, std::shared_ptr<io::Storage> storage,
                                  const std::function<void(BadRow)>& on_bad_row);

/// These leave out the storage, `is_used`, and the options that say where bad rows go.
void to_json(Json& json, const FileOptions& options);
void from_json(const Json& json, FileOptions& options);

}  // namespace floeline::formats
