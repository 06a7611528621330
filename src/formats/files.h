#pragma once

#include <functional>
#include <map>

#include "base/context.h"
#include "base/hash.h"
#include "exec/rows.h"
#include "iceberg/types/schema.h"
#include "io/text_options.h"

namespace floeline::formats {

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
  /// NULL in a required one is a bad row.
  std::vector<iceberg::Field> target;
  bool may_promote = true;
  /// The columns of earlier files. Their types come next, and widen as values need. Those that no file has are NULL.
  std::vector<iceberg::Field> earlier;
  /// Unless its type is declared, a number with leading zeros is a bad row here: `007` must not replace row 7.
  std::vector<std::string> identifier;
  /// NULL in these columns is a bad row too.
  std::vector<std::string> not_null;
  int format_version = 2;
  /// Adds `_file`, the path, as the last column.
  bool with_file_column = false;
  /// Called, from any thread, for each bad row each time its split is read. If empty, a bad row is thrown as Input.
  std::function<void(BadRow)> on_bad_row;
  /// What a bad row calls its file, where that is not the path as given.
  std::map<std::string, std::string> bad_row_names;
  /// A longer record of a text file is a bad row, of which only the start is kept.
  std::int64_t max_record_bytes = std::int64_t{256} << 20;
  io::TextOptions text;
  /// Beside the names above, those that a CSV header may spell with other spacing, as "Video ID" does video_id.
  std::vector<std::string> other_names;
  /// A type that a file stores comes before the target's, except in the identifier.
  bool stored_types_win = false;
};

/// The columns of one file that has content.
struct FileHeader {
  std::size_t split_count = 0;
  /// As the source spells them. None for JSON, in which a field that is left out is NULL.
  std::optional<std::vector<std::string>> columns;
  bool stores_types = false;
};

/// What some files show about their columns.
struct Evidence {
  /// The columns whose type is declared or inferred from a value, without any nested members that have no type yet.
  std::vector<iceberg::Field> typed;
  /// The columns that have had no value, and so default to string.
  std::vector<std::string> untyped;
  /// The files are all text, and have no record.
  bool is_empty = false;
  /// They are empty, and have no header or one with an untyped column. No table can be created from them.
  bool lacks_types = false;
  /// In the order of the splits.
  std::vector<FileHeader> headers;
};

class FileRowSource : public exec::RowSource {
 public:
  [[nodiscard]] virtual const Evidence& evidence() const = 0;
};

/// Local CSV, JSON Lines and Parquet files as one source, in the order given, with every column that any of them has.
/// Its types are those of data/columns/arrow_types.h. Inference sees every value, and never picks a type that loses
/// information: `007` and `01.10` stay text.
std::shared_ptr<FileRowSource> open_files(const Context& context, const std::vector<std::string>& paths,
                                          FileOptions options);

/// Opens the rows that a task spec of open_files() describes. A text file is read whole by the task that has its first
/// split, since finding the others takes a pass over it.
exec::RowSourcePtr open_file_spec(const Context& context, const Json& task_spec,
                                  const std::function<void(BadRow)>& on_bad_row);

/// These leave out the options that say where bad rows go.
void to_json(Json& json, const FileOptions& options);
void from_json(const Json& json, FileOptions& options);

/// The regular files that match a pattern with `*`, `?`, `[…]` and `**`, sorted. A relative pattern is taken from
/// `folder`, whose own name is never a pattern. As in a shell, wildcards pass over hidden names.
std::vector<std::string> find_files(const std::string& folder, const std::string& pattern);

/// Identifies a file by its content. The pieces of a large one are hashed on all threads.
Fingerprint content_fingerprint(ThreadPool& pool, const std::string& path);

}  // namespace floeline::formats
