#pragma once

// Sets the files that are there against those that were taken. docs/file-sources.md has the table of cases.

#include "sources/files/file_ledger.h"

namespace floeline::sources {

/// What becomes of a file whose old bytes have changed.
enum class OnRewrite : std::uint8_t { Fail, Replace, Append };

struct TakeRules {
  OnRewrite on_rewrite = OnRewrite::Fail;
  /// Replace is only assumed, from an identifier. It is not for a file over which another taken one is renamed.
  bool assumes_replace = false;
  /// Nor is it for a file that was not edited where it lay, but has had its path taken by another.
  bool needs_same_inode = false;
  /// `on_delete: remove`
  bool withdraws_gone = false;
  /// Otherwise a renamed file is one that is gone, and one that is new.
  bool follows_renames = true;
  /// Every take of a file that is there is withdrawn, and taken anew.
  bool takes_again = false;
  /// Every file counts as new.
  bool ignores_ledger = false;
  /// The files were named by the user, and are not all that there are. They are taken whole, even from a writer that
  /// still has them open.
  bool are_named = false;
  /// They apply in the order in which they are found, and not as they arrived.
  bool keeps_order = false;
  /// Rows with one identifier may replace each other from take to take, so takes are never joined.
  bool tells_takes_apart = false;
  /// Nothing but the order of the takes says which of those wins.
  bool orders_by_arrival = false;
  /// A take's rows can leave the target only by their hashes.
  bool withdraws_by_hashes = false;
};

/// Gives each file, and its path in the ledger.
using FileFinder = std::function<void(const std::function<void(formats::FoundFile, std::string)>&)>;

struct FileChanges {
  /// The new takes, in order.
  std::vector<formats::FoundFile> to_read;
  /// How many of the files were taken before as they are.
  std::int64_t unchanged = 0;
  /// How many files were taken and are gone, and one of them.
  std::int64_t gone = 0;
  std::string gone_example;
  bool has_renames = false;
  /// A file whose old bytes have changed, if any.
  std::string rewritten_example;
  /// Files whose last line waits for its end.
  std::vector<std::string> unfinished;
};

/// For a rewritten file, and that many others, if the source must say what that means.
Error rewrite_error(const std::string& location, std::int64_t others);

/// Edits the ledger, which has been read, to what it is once the changes are taken. Only files whose size and time or
/// ETag are new are opened. Throws Input for a rewritten file under OnRewrite::Fail.
FileChanges take_changes(const Context& context, FileLedger& ledger, const FileFinder& find, const TakeRules& rules,
                         const formats::FileOptions& options);

}  // namespace floeline::sources
