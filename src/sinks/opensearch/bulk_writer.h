#pragma once

#include "sinks/opensearch/search_client.h"
#include "sinks/sink.h"

namespace floeline::sinks {

/// A document's `_id`: the key itself, or its SHA-256 if it is empty or longer than an `_id` can be.
std::string document_id(std::string_view key);

/// Sends changes to an index in bulk requests, several at a time, until each has been accepted or refused.
class BulkWriter {
 public:
  /// The settings of the requests. The owner may change them, and the writer reads them anew for each request.
  struct Terms {
    std::string index;
    /// The external version of every write.
    std::int64_t version = 0;
    /// A request is sent only right after `confirm` has passed, and is aborted this long after `confirm` began. The
    /// index must remember deletes for much longer, or a late write could bring a document back.
    std::int64_t deadline_ms = 0;
    /// Throws Fenced if the position is no longer this process's. Thread-safe.
    std::function<void()> confirm;
  };

  /// The references must outlive the writer.
  BulkWriter(const Context& context, const SearchClient& client, const Terms& terms, int parallel_requests);

  void add(const Change& change);
  /// Sends the waiting changes, and returns all that were refused since the last call.
  std::vector<Refusal> flush();

 private:
  /// A request's body, with the key of each item in it and the offset at which the item ends.
  struct Bulk {
    std::string lines;
    std::vector<std::pair<std::string, std::size_t>> items;

    void copy_item(const Bulk& from, std::size_t item);
  };

  void send_waiting();
  void send(Bulk bulk, std::vector<Refusal>& refusals) const;
  /// Reads a reply. Leaves in `bulk` only the items to retry, and returns the failure of one of them.
  remote::HttpResponse sort_out(const std::string& reply, Bulk& bulk, std::vector<Refusal>& refusals) const;
  void send_in_halves(const Bulk& bulk, std::vector<Refusal>& refusals) const;

  const Context& context_;
  const SearchClient& client_;
  const Terms& terms_;
  ThreadPool senders_;
  std::vector<Bulk> waiting_;
  std::vector<Refusal> refusals_;
};

}  // namespace floeline::sinks
