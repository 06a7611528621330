#include "remote/azure/azure_client.h"

#include <algorithm>

#include "base/text.h"
#include "remote/azure/azure_login.h"
#include "remote/secrets.h"
#include "remote/url.h"

namespace floeline::remote {
namespace {

std::string azure_error_code(const HttpResponse& response) { return header_of(response, "x-ms-error-code"); }

bool says_unauthenticated(const HttpResponse& response) {
  return response.status == 401 || azure_error_code(response) == "AuthenticationFailed";
}

/// Of the replies with a status that a caller expects, these say something else than the caller would think.
bool is_unexpected_kind(const HttpResponse& response) {
  const std::string code = azure_error_code(response);
  return code == "ContainerNotFound" || (response.status == 409 && code != "BlobAlreadyExists");
}

std::vector<std::string> secrets_of(const AzureAccount& account, const std::string& authorization) {
  std::vector<std::string> secrets = {account.key, account.bearer_token, authorization};
  for (const std::string& field : split(account.sas_token, '&')) {
    if (field.starts_with("sig=")) {
      secrets.push_back(field.substr(4));
    }
  }
  return secrets;
}

}  // namespace

AzureClient::AzureClient(const Context& context, const StorageOptions& options)
    : context_(context),
      properties_(options.properties),
      vended_credentials_(options.vended_credentials),
      shared_(SharedConnections::of(context)),
      http_(shared_->http({})) {}

AzureClient::Attempt AzureClient::attempt(const BucketObject& object, const AzureRequest& request,
                                          const Operation& operation, bool was_refused) {
  Attempt made{.account = read_azure_account(properties_, object)};
  AzureAccount& account = made.account;
  if (auto vended = vended_credentials_ ? vended_credentials_(object.location, was_refused) : std::nullopt) {
    account = {.name = account.name,
               .container_url = account.container_url,
               .sas_token = std::move(vended->token),
               .setting = "the SAS token that the catalog vends"};
    made.is_vended = true;
  } else if (account.setting.empty()) {
    account.bearer_token = entra_tokens(context_, *shared_, properties_)();
    account.setting = "the identity in Microsoft Entra ID";
  }
  account.sas_token.erase(0, account.sas_token.starts_with('?') ? 1 : 0);

  const auto send = [&](HttpRequest sent) -> const HttpResponse& {
    // The client adds it.
    sent.headers.erase("content-length");
    if (!account.bearer_token.empty()) {
      sent.headers["authorization"] = "Bearer " + account.bearer_token;
    }
    made.authorization = sent.headers.contains("authorization") ? sent.headers.at("authorization") : "";
    return made.response.emplace(
        http_.send(sent, {.tries = &counter_of(request.action, context_.events), .cancelled = request.cancelled}));
  };
  try {
    operation(azure_sdk(),
              {.container_url = account.container_url + (account.sas_token.empty() ? "" : "?") + account.sas_token,
               .blob = object.key,
               .account = account.name,
               .account_key = account.key,
               .send = send});
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& failure) {
    made.failure = failure.what();
  }
  return made;
}

HttpResponse AzureClient::run(const BucketObject& object, const AzureRequest& request, const Operation& operation) {
  constexpr int kMostRounds = 3;
  int sent_tries = 0;
  for (int round = 1;; ++round) {
    Attempt made = attempt(object, request, operation, round > 1);
    if (!made.response) {
      throw explain(object, request.action, made);
    }
    HttpResponse& response = *made.response;
    sent_tries = response.earlier_tries += sent_tries;
    if (!made.failure || (std::ranges::contains(request.expected, response.status) && !is_unexpected_kind(response))) {
      return std::move(response);
    }
    if (round == kMostRounds || !made.is_vended || !says_unauthenticated(response)) {
      throw explain(object, request.action, made);
    }
    ++context_.events.traffic.retries;
  }
}

Error AzureClient::explain(const BucketObject& object, StoreAction action, const Attempt& attempt) {
  const AzureAccount& account = attempt.account;
  const std::string location = printable(object.location, 1200);
  const auto failure = [&](ErrorKind kind) {
    const int status = attempt.response ? attempt.response->status : 0;
    return Error(kind, "Cannot {} {} at {}: {}{}", verb_of(action), location, printable_url(account.container_url),
                 status == 0 ? "" : fmt::format("HTTP {} ", status),
                 with_secrets_blanked(attempt.failure.value_or(""), secrets_of(account, attempt.authorization)));
  };
  if (!attempt.response) {
    return failure(ErrorKind::Config).with_hint("Check that {} is whole, and as Azure gave it.", account.setting);
  }
  const HttpResponse& response = *attempt.response;
  if (response.status == 0) {
    return failure(ErrorKind::Transient).with_hint("{} Check the network too, then run it again.", kAzureEndpointHint);
  }
  if (is_transient_failure(response)) {
    return failure(ErrorKind::Transient).with_hint("The store is busy or failing. Run it again.");
  }
  if (azure_error_code(response) == "ContainerNotFound") {
    return failure(ErrorKind::Config).with_hint("Create the container, or check the catalog's warehouse.");
  }
  if (response.status == 404 && action == StoreAction::Read) {
    return {ErrorKind::NotFound, "Cannot open {}: no such file", location};
  }
  if (says_unauthenticated(response)) {
    return failure(ErrorKind::Config).with_hint("Check {}, and this machine's clock.", account.setting);
  }
  if (response.status == 403) {
    return failure(ErrorKind::Config)
        .with_hint(
            "Check {}, what it is allowed, and the account's firewall. Writing takes the role Storage Blob Data "
            "Contributor.",
            account.setting);
  }
  return failure(ErrorKind::Config).with_hint("{}", kAzureEndpointHint);
}

}  // namespace floeline::remote
