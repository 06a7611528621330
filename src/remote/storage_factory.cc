#include "remote/storage_factory.h"

#include <nlohmann/json.hpp>

#include "io/local_storage.h"
#include "io/wrapped_storage.h"
#include "remote/azure/azure_store.h"
#include "remote/gcs/gcs_store.h"
#include "remote/s3/s3_store.h"
#include "remote/shared_connections.h"
#include "remote/store/object_storage.h"

namespace floeline::remote {
namespace {

class StorageByScheme final : public io::DistantStorage {
 public:
  StorageByScheme(const Context& context, StorageOptions options)
      : context_(context), options_(std::move(options)), connections_(SharedConnections::of(context)) {}

  std::shared_ptr<io::InputFile> open(const std::string& location) override { return of(location).open(location); }
  std::unique_ptr<io::OutputFile> create(const std::string& location) override { return of(location).create(location); }
  void remove(const std::string& location) override { of(location).remove(location); }

  bool write_if_absent(const std::string& location, std::string_view bytes) override {
    return of(location).write_if_absent(location, bytes);
  }

  void list(const std::string& folder, const std::function<void(const io::ListedFile&)>& visit) override {
    of(folder).list(folder, visit);
  }

  void list_starting_with(const std::string& prefix, const std::function<void(const io::ListedFile&)>& visit) override {
    of(prefix).list_starting_with(prefix, visit);
  }

  void open_soon(const std::string& location) override {
    if (const Cloud cloud = cloud_of(location); cloud != Cloud::None) {
      in(cloud).open_soon(location);
    }
  }

  [[nodiscard]] const StorageOptions& options() const { return options_; }

 private:
  Storage& of(const std::string& location) {
    const Cloud cloud = cloud_of(location);
    return cloud == Cloud::None ? static_cast<Storage&>(local_) : in(cloud);
  }

  ObjectStorage& in(Cloud cloud) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = clouds_.find(cloud); found != clouds_.end()) {
      return found->second;
    }
    const auto open_store = cloud == Cloud::S3       ? open_s3_store
                            : cloud == Cloud::Google ? open_gcs_store
                                                     : open_azure_store;
    return clouds_.try_emplace(cloud, context_, open_store(context_, options_), connections_->transfers())
        .first->second;
  }

  const Context& context_;
  StorageOptions options_;
  /// Held even if unused, so that connections stay open for as long as the catalog lives, while its tables come and go.
  std::shared_ptr<SharedConnections> connections_;
  io::LocalStorage local_;
  std::mutex mutex_;
  std::map<Cloud, ObjectStorage> clouds_;
};

Error expired_in_stage() {
  return Error(ErrorKind::Transient, "The catalog's credentials expired while a stage ran")
      .with_hint("Run it again, which keeps the finished tasks.");
}

Json signer_for_tasks(const SignerAccess& signer) {
  HttpRequest request{.method = "POST", .url = signer.url(false, {})};
  const SignerAccess::Secrets secrets = signer.authorize(request);
  // Such a signature holds for one request only.
  if (request.headers.contains("x-amz-date")) {
    throw Error(ErrorKind::Unsupported, "Spark's tasks cannot use the signer of a catalog that takes SigV4")
        .with_hint("Run it without --engine spark, or set s3.remote-signing-enabled to false.");
  }
  return {{"url", request.url}, {"headers", request.headers}, {"secrets", secrets}, {"ca-bundle", signer.ca_bundle}};
}

SignerAccess signer_of_task(const Json& json) {
  return {.url =
              [url = json.at("url").get<std::string>()](bool has_expired, const SignerAccess::Secrets& /*refused*/) {
                if (has_expired) {
                  throw expired_in_stage();
                }
                return url;
              },
          .authorize =
              [headers = json.at("headers").get<Headers>(),
               secrets = json.at("secrets").get<SignerAccess::Secrets>()](HttpRequest& request) {
                request.headers.insert(headers.begin(), headers.end());
                return secrets;
              },
          .ca_bundle = json.at("ca-bundle")};
}

}  // namespace

std::shared_ptr<io::Storage> open_storage(const Context& context, StorageOptions options) {
  return std::make_shared<StorageByScheme>(context, std::move(options));
}

Json storage_access(const io::Storage& storage, const std::string& location) {
  if (const auto* wrapped = dynamic_cast<const io::WrappedStorage*>(&storage)) {
    return storage_access(*wrapped->inner, location);
  }
  const auto* opened = dynamic_cast<const StorageByScheme*>(&storage);
  if (opened == nullptr) {
    return {};
  }
  const StorageOptions& options = opened->options();
  Json access = {{"properties", options.properties}, {"may-list-and-remove", options.may_list_and_remove}};
  if (const auto vended = options.vended_credentials ? options.vended_credentials(location, false) : std::nullopt) {
    access["vended"] = Json::array({vended->key_id, vended->secret, vended->token, cloud_of(location)});
  } else if (options.signer && cloud_of(location) == Cloud::S3) {
    access["signer"] = signer_for_tasks(*options.signer);
  }
  return access;
}

std::shared_ptr<io::Storage> open_storage_with(const Context& context, const Json& access) {
  StorageOptions options{.properties = access.at("properties"),
                         .may_list_and_remove = access.at("may-list-and-remove")};
  if (access.contains("vended")) {
    const Json& parts = access.at("vended");
    options.vended_credentials = [credentials = VendedKeys{parts.at(0), parts.at(1), parts.at(2)},
                                  cloud = parts.at(3).get<Cloud>()](const std::string& location, bool were_refused) {
      if (were_refused) {
        throw expired_in_stage();
      }
      return cloud_of(location) == cloud ? std::optional(credentials) : std::nullopt;
    };
  }
  if (access.contains("signer")) {
    options.signer = signer_of_task(access.at("signer"));
  }
  return open_storage(context, std::move(options));
}

}  // namespace floeline::remote
