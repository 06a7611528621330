#pragma once

#include "remote/azure/azure_sdk.h"
#include "remote/azure/azure_settings.h"
#include "remote/shared_connections.h"
#include "remote/storage_factory.h"
#include "remote/store/object_store.h"

namespace floeline::remote {

struct AzureRequest {
  StoreAction action = StoreAction::Read;
  /// Statuses besides success that the caller deals with.
  std::vector<int> expected;
  const std::atomic<bool>* cancelled = nullptr;
};

/// Gives the SDK an account's address, credentials and transport, and explains its failures. Thread-safe.
class AzureClient {
 public:
  using Operation = std::function<void(const AzureSdk&, const AzureCall&)>;

  AzureClient(const Context& context, const StorageOptions& options);

  /// Gives the response to the operation's request if it is successful or expected, and throws for any other.
  HttpResponse run(const BucketObject& object, const AzureRequest& request, const Operation& operation);

 private:
  struct Attempt {
    /// With the credentials that were used.
    AzureAccount account;
    bool is_vended = false;
    /// The header, which a server may quote.
    std::string authorization;
    /// Nothing if no request was made.
    std::optional<HttpResponse> response;
    /// The SDK's reason, if it threw.
    std::optional<std::string> failure;
  };

  Attempt attempt(const BucketObject& object, const AzureRequest& request, const Operation& operation,
                  bool was_refused);
  static Error explain(const BucketObject& object, StoreAction action, const Attempt& attempt);

  const Context& context_;
  StorageProperties properties_;
  decltype(StorageOptions::vended_credentials) vended_credentials_;
  std::shared_ptr<SharedConnections> shared_;
  HttpClient& http_;
};

constexpr std::string_view kAzureEndpointHint =
    "Check the account's name, and any adls.connection-string, adls.account-host or adls.blob-storage-authority.";

}  // namespace floeline::remote
