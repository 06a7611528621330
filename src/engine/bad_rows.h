#pragma once

#include <array>
#include <mutex>
#include <string>

#include "exec/exchange/row_buckets.h"
#include "formats/files.h"

namespace floeline::engine {

/// The rows that a run sets aside. Thread-safe.
class BadRows {
 public:
  static constexpr const char* kAuditSource = "audit";

  /// `source`, `line`, `reason` and `raw`.
  static exec::SchemaPtr schema();

  explicit BadRows(const Context& context);

  /// For a row that failed an audit, `file` is kAuditSource and `bytes` is the row as JSON.
  void add(formats::BadRow row);
  /// Those that a task elsewhere set aside. Their estimate is exact.
  void add(exec::RowSourcePtr rows, const std::string& example);

  /// Ignores any more, so that the input can be read again.
  void close() { is_closed_ = true; }

  [[nodiscard]] std::int64_t count() const { return count_; }
  /// One of them, for a message.
  [[nodiscard]] const std::string& example() const { return example_; }
  [[nodiscard]] exec::RowSourcePtr rows();

 private:
  void flush();

  std::mutex mutex_;
  std::shared_ptr<exec::RowBuckets> own_;
  std::vector<exec::RowSourcePtr> others_;
  std::vector<formats::BadRow> pending_;
  std::size_t pending_bytes_ = 0;
  std::int64_t count_ = 0;
  std::string example_;
  bool is_closed_ = false;
};

}  // namespace floeline::engine
