#pragma once

// The interface that each kind of destination implements. Follower does the rest: ranges, order, encoding, recovery.

#include <functional>
#include <memory>
#include <span>

#include "base/context.h"
#include "config/sink.h"
#include "sinks/position.h"

namespace floeline::sinks {

/// What became of one key. A range has one for each key, unless the table repeats that key.
struct Change {
  /// A hash of the key. Changes come in this order, in any process and however the table's files are laid out.
  std::uint64_t order = 0;
  std::string_view key;
  /// Rows as JSON objects. `after` is empty for a delete. `before` is empty if there was no row or it is not wanted.
  std::string_view before;
  std::string_view after;
};

/// How a sink wants its changes.
struct Encoding {
  enum class Key : std::uint8_t {
    /// `a1` for one column, and `["a1",2]` for several.
    TextOrArray,
    /// `a1` for one column, and `{"id":"a1","part":2}` for several.
    TextOrObject,
    /// Always an object, such as `{"id":"a1"}`.
    Object,
  };

  Key key = Key::TextOrObject;
  bool wants_before = false;
  /// The format's name, which becomes part of Position::layout.
  std::string format = "json";
};

/// Describes the range of changes that is about to be sent.
struct Range {
  std::string table;
  /// The columns of `before` and `after`, and the table's identifier.
  iceberg::Schema schema;
  /// The snapshot at which the range ends. Null is the empty table.
  const iceberg::Snapshot* to = nullptr;
  bool is_resync = false;
  /// Whether the range is already recorded in the position, and so may be partly delivered.
  bool is_resumed = false;
};

/// A change that the destination will not take, however often it is sent.
struct Refusal {
  std::string key;
  std::string reason;
};

/// One write that a destination holds. In each lane, such as a topic's partition, the write with the greatest
/// `sequence` decides whether the key exists.
struct HeldKey {
  std::string_view key;
  std::int32_t lane = 0;
  std::int64_t sequence = 0;
  bool is_deleted = false;
};

/// A destination, for one thread at a time. Once another process has claimed it, this one's writes must not override
/// the other's, and its calls throw Fenced. After any exception the caller destroys it.
class Sink {
 public:
  virtual ~Sink() = default;

  [[nodiscard]] virtual Encoding encoding() const = 0;
  /// Where the position is stored, for messages, such as "the topic floeline-position-events".
  [[nodiscard]] virtual std::string position_place() const = 0;

  /// Reads the position without fencing whoever is delivering. It may be out of date at once.
  virtual std::optional<Position> peek() = 0;
  /// Fences every earlier process, and then reads the position.
  virtual std::optional<Position> claim() = 0;

  /// Prepares the destination for a range. For a new range it is called before the commit() that records it.
  virtual void begin(const Range& range) = 0;
  /// `changes` are valid only during the call. They need not have arrived when it returns.
  virtual void send(std::span<const Change> changes) = 0;
  /// Waits until what was sent can be committed, and returns what was refused.
  virtual std::vector<Refusal> flush() { return {}; }
  /// Records the position. What was sent since the last commit either lands with it, or is harmless to send again.
  virtual void commit(const Position& position) = 0;
  /// The longest time that sending may go on without a commit().
  [[nodiscard]] virtual std::int64_t chunk_ms() const { return 5'000; }

  /// Lists the keys held, so that a resync can delete those that the table lacks. Not needed if a resync starts empty.
  virtual void list_keys(const std::function<void(const HeldKey&)>& /*visit*/) {}
};

using Opener = std::function<std::unique_ptr<Sink>(const Context&, const config::Sink&)>;

/// Opens the sink on its real server. The arguments must outlive it.
std::unique_ptr<Sink> open_sink(const Context& context, const config::Sink& config);

}  // namespace floeline::sinks
