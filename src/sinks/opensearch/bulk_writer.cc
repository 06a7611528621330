#include "sinks/opensearch/bulk_writer.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/fenced.h"
#include "base/json/json_string.h"
#include "base/text.h"
#include "remote/aws/aws.h"
#include "remote/url.h"
#include "sinks/row_json.h"

namespace floeline::sinks {
namespace {

constexpr std::size_t kLongestIdBytes = 512;
constexpr std::size_t kBulkBytes = std::size_t{2} << 20;
constexpr std::int64_t kFirstPauseMs = 50;
constexpr std::int64_t kLongestPauseMs = 5'000;
/// A request is given up when none of its items has been taken for this long.
constexpr std::int64_t kBulkPatienceMs = 60'000;
constexpr const char* kWritingDocuments = "write documents";

}  // namespace

std::string document_id(std::string_view key) {
  return key.empty() || key.size() > kLongestIdBytes ? "sha256:" + remote::sha256_hex(key) : std::string(key);
}

void BulkWriter::Bulk::copy_item(const Bulk& from, std::size_t item) {
  const std::size_t start = item == 0 ? 0 : from.items[item - 1].second;
  lines.append(from.lines, start, from.items[item].second - start);
  items.emplace_back(from.items[item].first, lines.size());
}

BulkWriter::BulkWriter(const Context& context, const SearchClient& client, const Terms& terms, int parallel_requests)
    : context_(context), client_(client), terms_(terms), senders_(parallel_requests) {}

void BulkWriter::add(const Change& change) {
  if (waiting_.empty() || waiting_.back().lines.size() + change.after.size() > kBulkBytes) {
    if (waiting_.size() == senders_.threads()) {
      send_waiting();
    }
    waiting_.emplace_back();
  }
  Bulk& bulk = waiting_.back();
  Buffer id;
  append_json_string(id, document_id(change.key));
  // With `external_gte` a replay succeeds, so a conflict always means a write by someone else.
  fmt::format_to(std::back_inserter(bulk.lines), R"({{"{}":{{"_id":{},"version":{},"version_type":"external_gte"}}}})",
                 change.after.empty() ? "delete" : "index", id.view(), terms_.version);
  bulk.lines += '\n';
  if (!change.after.empty()) {
    bulk.lines.append(change.after) += '\n';
  }
  bulk.items.emplace_back(change.key, bulk.lines.size());
}

std::vector<Refusal> BulkWriter::flush() {
  send_waiting();
  return std::exchange(refusals_, {});
}

void BulkWriter::send_waiting() {
  std::vector<Bulk> bulks = std::exchange(waiting_, {});
  std::vector<std::vector<Refusal>> refused(bulks.size());
  senders_.for_each(bulks.size(), [&](std::size_t i) { send(std::move(bulks[i]), refused[i]); });
  for (std::vector<Refusal>& some : refused) {
    std::ranges::move(some, std::back_inserter(refusals_));
  }
}

void BulkWriter::send(Bulk bulk, std::vector<Refusal>& refusals) const {
  const std::string path = fmt::format("/{}/_bulk?filter_path={}", remote::percent_encode(terms_.index),
                                       remote::percent_encode("errors,items.*.status,items.*.error"));
  std::int64_t progress_ms = context_.clock.now_ms();
  for (std::int64_t pause_ms = kFirstPauseMs;; pause_ms = std::min(pause_ms * 2, kLongestPauseMs)) {
    const std::int64_t deadline_ms = context_.clock.now_ms() + terms_.deadline_ms;
    terms_.confirm();
    remote::HttpResponse response{.failure = "the position could not be confirmed in time"};
    if (const std::int64_t left_ms = deadline_ms - context_.clock.now_ms(); left_ms > 0) {
      response = client_.try_bulk(fmt::format("{}&timeout={}ms", path, left_ms), bulk.lines, left_ms);
    }
    if (response.status == 413) {
      return send_in_halves(bulk, refusals);
    }
    if (const std::size_t sent = bulk.items.size(); response.is_success()) {
      response = sort_out(response.body, bulk, refusals);
      if (bulk.items.empty()) {
        return;
      }
      progress_ms = bulk.items.size() < sent ? context_.clock.now_ms() : progress_ms;
    }
    if (!remote::is_transient_failure(response) || context_.clock.now_ms() - progress_ms > kBulkPatienceMs) {
      throw client_.failure(kWritingDocuments, response);
    }
    ++context_.events.traffic.retries;
    context_.sleep((pause_ms / 2) + static_cast<std::int64_t>(context_.random.below(pause_ms / 2)));
  }
}

remote::HttpResponse BulkWriter::sort_out(const std::string& reply, Bulk& bulk, std::vector<Refusal>& refusals) const {
  const Bulk sent = std::exchange(bulk, {});
  if (reply.starts_with(R"({"errors":false,)")) {
    return {};
  }
  const Json json = Json::parse(reply, nullptr, false);
  if (!json.contains("items") || json.at("items").size() != sent.items.size()) {
    throw Error(ErrorKind::Transient, "The reply to a bulk request does not account for each of its items")
        .with_hint("Check any proxy before the cluster, and run it again.");
  }
  remote::HttpResponse put_off;
  bool has_conflict = false;
  for (std::size_t i = 0; i < sent.items.size(); ++i) {
    const Json& outcome = json.at("items").at(i).front();
    // Deleting what is not there has the status 404, and no error.
    if (!outcome.contains("error")) {
      continue;
    }
    const remote::HttpResponse response{.status = outcome.at("status"), .body = dump_json(outcome)};
    std::string reason = describe_search_error(outcome.at("error"));
    if (remote::is_transient_failure(response)) {
      bulk.copy_item(sent, i);
      put_off = response;
    } else if (response.status == 404) {
      throw Fenced(printable(reason, 200));
    } else if (response.status == 401 || response.status == 403 || reason.starts_with("index_closed_exception")) {
      throw client_.failure(kWritingDocuments, response);
    } else {
      has_conflict |= response.status == 409;
      refusals.push_back({.key = sent.items[i].first, .reason = std::move(reason)});
    }
  }
  if (has_conflict) {
    terms_.confirm();
  }
  return put_off;
}

void BulkWriter::send_in_halves(const Bulk& bulk, std::vector<Refusal>& refusals) const {
  if (bulk.items.size() == 1) {
    refusals.push_back(
        {.key = bulk.items.front().first,
         .reason = fmt::format("at {}, it is larger than a request may be", format_bytes(std::ssize(bulk.lines)))});
    return;
  }
  std::array<Bulk, 2> halves;
  for (std::size_t i = 0; i < bulk.items.size(); ++i) {
    halves.at(i * 2 / bulk.items.size()).copy_item(bulk, i);
  }
  for (Bulk& half : halves) {
    send(std::move(half), refusals);
  }
}

}  // namespace floeline::sinks
