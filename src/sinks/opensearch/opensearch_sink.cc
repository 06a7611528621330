#include "sinks/opensearch/opensearch_sink.h"

#include "base/fenced.h"
#include "remote/url.h"
#include "sinks/opensearch/bulk_writer.h"
#include "sinks/opensearch/search_indexes.h"

namespace floeline::sinks {
namespace {

/// How many times a request's deadline fits into `index.gc_deletes`.
constexpr std::int64_t kDeadlinesPerGc = 3;
constexpr std::int64_t kShortestGcMs = 3'000;
constexpr std::int64_t kLongestDeadlineMs = 60'000;

class OpenSearchSink final : public Sink {
 public:
  OpenSearchSink(const Context& context, const config::OpenSearchSink& config, SearchTransport transport)
      : context_(context), config_(config), client_(config, std::move(transport)) {}

  [[nodiscard]] Encoding encoding() const override { return {.key = Encoding::Key::TextOrArray}; }

  [[nodiscard]] std::string position_place() const override {
    return fmt::format("the document {}/_doc/{}", config_.position_index, config_.index);
  }

  std::optional<Position> peek() override {
    std::optional<Json> document = fetch();
    return position_in(document);
  }

  std::optional<Position> claim() override {
    std::optional<Json> document = fetch();
    std::optional<Position> position = position_in(document);
    if (!document) {
      revision_.clear();
    } else if (revision_ != revision_of(*document)) {
      revision_ = revision_of(*document);
      store(document->at("_source"));
    }
    return position;
  }

  void begin(const Range& range) override {
    if (range.is_resync && !range.is_resumed) {
      indexes_.check_replaceable();
      index_ = indexes_.create(next_counter(), range.schema);
    } else if (revision_.empty()) {
      index_ = indexes_.find(config_.index).or_else([&] {
        return std::optional(indexes_.create(next_counter(), range.schema));
      });
    }
    const SearchIndex& index = index_.value();
    if (index.gc_deletes_ms < kShortestGcMs) {
      throw Error(ErrorKind::Config, "The index {} forgets deletes too soon to refuse a late write", index.name)
          .with_hint("Set its index.gc_deletes to 60s or more.");
    }
    indexes_.add_new_columns(index, range.schema);
    terms_.index = index.name;
    terms_.deadline_ms = std::min(index.gc_deletes_ms / kDeadlinesPerGc, kLongestDeadlineMs);
    is_recorded_ = range.is_resumed;
  }

  void send(std::span<const Change> changes) override {
    for (const Change& change : changes) {
      writer_.add(change);
    }
    has_unseen_writes_ = true;
  }

  std::vector<Refusal> flush() override { return writer_.flush(); }

  void commit(const Position& position) override {
    SearchIndex& index = index_.value();
    // Only an index that the stored position names may get the alias, or a race's loser could displace the winner's.
    const bool is_due = std::exchange(is_recorded_, true) && !(position.move && position.move->is_resync);
    if (is_due && !index.is_exposed) {
      confirm();
      indexes_.refresh(index);
      indexes_.expose(index);
      index.is_exposed = true;
    } else if (!position.move && std::exchange(has_unseen_writes_, false) && !index.has_own_refresh_interval) {
      indexes_.refresh(index);
    }
    Json source = position_to_json(position);
    source["index"] = index.name;
    source["index-uuid"] = index.uuid;
    store(std::move(source));
  }

 private:
  [[nodiscard]] std::string position_path(std::string_view action) const {
    return fmt::format("/{}/{}/{}", remote::percent_encode(config_.position_index), action,
                       remote::percent_encode(config_.index));
  }

  [[nodiscard]] std::optional<Json> fetch() const {
    return client_.call("read the position", "GET", position_path("_doc"), "", {"404"});
  }

  static std::string revision_of(const Json& document) {
    if (!document.contains("_seq_no") || !document.contains("_primary_term")) {
      throw Error(ErrorKind::Config, "The server gives documents no sequence numbers")
          .with_hint("Check that 'url' is that of an OpenSearch cluster, or of Elasticsearch 7 or later.");
    }
    return fmt::format("if_seq_no={}&if_primary_term={}", document.at("_seq_no").get<std::int64_t>(),
                       document.at("_primary_term").get<std::int64_t>());
  }

  /// Parses the position, and checks its index. It fetches `document` again if that turns out to be out of date.
  std::optional<Position> position_in(std::optional<Json>& document) {
    if (!document) {
      return std::nullopt;
    }
    const Json source = document->value("_source", Json::object());
    Position position = position_from_json(source);
    terms_.version = source.at("counter");
    const std::string name = source.at("index");
    index_ = indexes_.find(name);
    const bool is_whole = index_ && index_->uuid == source.value("index-uuid", "");
    // Until its first range has ended, a new index may be without the alias.
    if (!is_whole || !(index_->is_exposed || position.move)) {
      // Check again: another process's resync may just have deleted the index that the position named.
      if (const std::optional<Json> earlier = std::exchange(document, fetch()); document != earlier) {
        return position_in(document);
      }
      position.loss = is_whole ? fmt::format("The alias {} no longer leads to the index {}", config_.index, name)
                               : fmt::format("The index {} was deleted{}", name, index_ ? " and created again" : "");
    }
    return position;
  }

  /// Using the clock keeps the counter above the versions of a lost earlier position, and of an index filled by others.
  [[nodiscard]] std::int64_t next_counter() const { return std::max(terms_.version + 1, context_.clock.now_ms()); }

  void store(Json source) {
    if (revision_.empty()) {
      create_position_index();
    }
    const std::int64_t counter = next_counter();
    source["counter"] = counter;
    const std::string path = revision_.empty() ? position_path("_create") : position_path("_doc") + "?" + revision_;
    const std::optional<Json> reply = client_.call("record the position", "PUT", path, dump_json(source), {"409"});
    if (!reply) {
      throw Fenced("the position has changed");
    }
    revision_ = revision_of(*reply);
    terms_.version = counter;
  }

  void create_position_index() const {
    if (!indexes_.find(config_.position_index)) {
      client_.call("create the index " + config_.position_index, "PUT",
                   "/" + remote::percent_encode(config_.position_index),
                   R"({"settings":{"number_of_shards":1,"auto_expand_replicas":"0-2"},"mappings":{"enabled":false}})",
                   {"resource_already_exists_exception"});
    }
  }

  void confirm() const {
    if (const std::optional<Json> document = fetch(); !document || revision_of(*document) != revision_) {
      throw Fenced("the position has changed");
    }
  }

  const Context& context_;
  const config::OpenSearchSink& config_;
  SearchClient client_;
  SearchIndexes indexes_{config_, client_};
  BulkWriter::Terms terms_{.confirm = [this] { confirm(); }};
  BulkWriter writer_{context_, client_, terms_, config_.parallel_requests};
  /// The position's revision as this process last wrote it, as the query string for compare-and-set. Empty if none.
  std::string revision_;
  /// The index that the changes go to, and whether the stored position names it yet.
  std::optional<SearchIndex> index_;
  bool is_recorded_ = true;
  bool has_unseen_writes_ = false;
};

}  // namespace

std::unique_ptr<Sink> opensearch_sink(const Context& context, const config::OpenSearchSink& config,
                                      SearchTransport transport) {
  return std::make_unique<OpenSearchSink>(context, config, std::move(transport));
}

}  // namespace floeline::sinks
