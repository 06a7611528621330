#include "remote/http.h"

#include <algorithm>
#include <array>

#include <unistd.h>

#include "base/text.h"
#include "remote/curl_session.h"
#include "remote/environment.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

enum class Contact : std::uint8_t {
  /// The server has not answered, or not since it was given up.
  None,
  Answered,
  /// It was given up for answering with failures, and has done nothing else since.
  Failing,
};

/// A request is given up when it has had both this many tries and this much time.
struct Patience {
  int tries = 0;
  std::int64_t duration_ms = 0;
};

constexpr Patience kPatienceAfterAnswer{.tries = 4, .duration_ms = 60'000};
/// A server that has never answered is most likely a wrong setting, so requests to it fail quickly. So do those to a
/// server that was given up, which would otherwise wait another minute each.
constexpr Patience kPatienceBeforeAnswer{.tries = 2, .duration_ms = 2'500};
/// For cleanup, and a server that is still failing.
constexpr Patience kLeastPatience{.tries = 1, .duration_ms = 1'000};
constexpr std::int64_t kFirstAnswerTimeoutMs = 5'000;
constexpr std::int64_t kCleanupTimeoutMs = 2'000;
/// Only a request with a smaller body gets the short timeout, since a large one may still be draining from the socket.
constexpr std::size_t kPromptBodyBytes = std::size_t{64} << 10;

constexpr std::int64_t kFirstBackoffMs = 20;
constexpr std::int64_t kLongestBackoffMs = 5'000;
constexpr std::int64_t kLongestRetryAfterS = 30;

std::int64_t backoff_ms(Random& random, int tries, const HttpResponse& response) {
  const std::int64_t most = std::min(kFirstBackoffMs << std::min(tries - 1, 16), kLongestBackoffMs);
  const auto asked = response.headers.find("retry-after");
  const std::int64_t asked_s = asked == response.headers.end() ? 0 : parse_integer(asked->second).value_or(0);
  return (std::clamp<std::int64_t>(asked_s, 0, kLongestRetryAfterS) * 1000) + (most / 2) +
         static_cast<std::int64_t>(random.below(most / 2));
}

/// The packaged libcurl looks for CA certificates where Debian keeps them. Red Hat, Amazon Linux and SUSE use these.
std::string other_systems_bundle() {
  for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (::access(file, R_OK) == 0) {
      return file;
    }
  }
  return "";
}

}  // namespace

bool is_transient_failure(const HttpResponse& response) {
  return std::ranges::contains(std::array{0, 408, 429, 500, 502, 503, 504}, response.status);
}

struct HttpClient::State {
  State(const Context& context, HttpOptions given) : context(context), options(std::move(given)) {
    if (options.ca_bundle.empty()) {
      options.ca_bundle =
          first_variable({"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}).value_or(other_systems_bundle());
    }
  }

  Contact contact_with(const std::string& host) {
    const std::scoped_lock lock(mutex);
    return contacts[host];
  }

  void note_contact(const std::string& host, Contact contact) {
    const std::scoped_lock lock(mutex);
    contacts[host] = contact;
  }

  void note_answer(const std::string& host, bool is_failure) {
    const std::scoped_lock lock(mutex);
    if (Contact& contact = contacts[host]; !is_failure || contact == Contact::None) {
      contact = Contact::Answered;
    }
  }

  /// Takes the most recently used session, whose connection is the least likely to have been closed.
  CurlSession take_session() {
    const std::scoped_lock lock(mutex);
    if (idle_sessions.empty()) {
      return {};
    }
    CurlSession session = std::move(idle_sessions.back());
    idle_sessions.pop_back();
    return session;
  }

  [[nodiscard]] bool should_stop(const HttpPolicy& policy) const {
    return !policy.is_cleanup && (context.stop_requested || (policy.cancelled != nullptr && *policy.cancelled));
  }

  void throw_if_stopped(const HttpPolicy& policy) const {
    if (should_stop(policy)) {
      context.throw_if_stopped();
      throw Error(ErrorKind::Interrupted, "The request is no longer needed");
    }
  }

  void wait(std::int64_t duration_ms, const HttpPolicy& policy) const {
    constexpr std::int64_t kStepMs = 50;
    for (std::int64_t left = duration_ms; left > 0 && !should_stop(policy); left -= kStepMs) {
      context.clock.sleep(std::chrono::milliseconds(std::min(left, kStepMs)));
    }
  }

  CurlSession::Outcome try_once(HttpRequest request, const HttpPolicy& policy, Contact contact) {
    throw_if_stopped(policy);
    if (policy.authorize) {
      policy.authorize(request);
    }
    std::int64_t stall_timeout_ms = options.stall_timeout_ms;
    if (policy.is_cleanup) {
      stall_timeout_ms = std::min(stall_timeout_ms, kCleanupTimeoutMs);
    } else if (contact == Contact::None && request.body.size() < kPromptBodyBytes) {
      stall_timeout_ms = std::min(stall_timeout_ms, kFirstAnswerTimeoutMs);
    }
    CurlSession session = take_session();
    CurlSession::Outcome outcome = session.perform(request, {.options = options,
                                                             .stall_timeout_ms = stall_timeout_ms,
                                                             .asks_before_sending = contact == Contact::None,
                                                             .should_stop = [&] { return should_stop(policy); }});
    if (policy.tries != nullptr) {
      ++*policy.tries;
    }
    context.events.traffic.bytes_sent += outcome.bytes_sent;
    context.events.traffic.bytes_received += outcome.bytes_received;
    if (outcome.response.status == 0) {
      throw_if_stopped(policy);
    }
    const std::scoped_lock lock(mutex);
    idle_sessions.push_back(std::move(session));
    return outcome;
  }

  const Context& context;
  HttpOptions options;
  std::mutex mutex;
  std::vector<CurlSession> idle_sessions;
  std::map<std::string, Contact> contacts;
};

HttpClient::HttpClient(const Context& context, HttpOptions options)
    : state_(std::make_unique<State>(context, std::move(options))) {}

HttpClient::~HttpClient() = default;

HttpResponse HttpClient::send(const HttpRequest& request, const HttpPolicy& policy) {
  const std::string host = split_url(request.url).host;
  std::int64_t spent_ms = 0;
  int sent_tries = 0;
  for (int tries = 1;; ++tries) {
    CurlSession::Outcome outcome = state_->try_once(request, policy, state_->contact_with(host));
    HttpResponse response = std::move(outcome.response);
    response.earlier_tries = sent_tries;
    sent_tries += response.was_not_sent ? 0 : 1;
    if (response.status != 0) {
      state_->note_answer(host, is_transient_failure(response));
    }
    if (outcome.is_hopeless ||
        !(policy.should_retry ? policy.should_retry(response) : is_transient_failure(response))) {
      return response;
    }

    const Contact contact = state_->contact_with(host);
    const Patience usual = contact == Contact::Answered ? kPatienceAfterAnswer : kPatienceBeforeAnswer;
    const Patience patience = policy.is_cleanup || contact == Contact::Failing ? kLeastPatience : usual;
    const std::int64_t wait_ms = backoff_ms(state_->context.random, tries, response);
    spent_ms += outcome.duration_ms + wait_ms;
    if (tries >= patience.tries && spent_ms > patience.duration_ms) {
      if (!policy.is_cleanup) {
        state_->note_contact(host, response.status == 0 ? Contact::None : Contact::Failing);
      }
      return response;
    }
    state_->wait(wait_ms, policy);
    ++state_->context.events.traffic.retries;
  }
}

}  // namespace floeline::remote
