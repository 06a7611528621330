"""The emulators of Google Cloud Storage and Azure, as Floeline and PyIceberg reach them."""

import json
import uuid
from urllib.parse import quote, urlsplit
from urllib.request import Request

from pyiceberg.io.pyarrow import PyArrowFileIO

from scripts.servers.emulators import AZURE_ACCOUNT, AZURE_KEY, CONTAINER, azure_sas
from scripts.servers.launch import fetch


class AzureFileIO(PyArrowFileIO):
    """PyIceberg's own takes all of `container@host` for the container's name."""

    @staticmethod
    def parse_location(location, properties=None):
        url = urlsplit(location)
        return url.scheme, url.netloc, url.netloc.partition("@")[0] + url.path


class Cloud:
    root = variable = ""

    def __init__(self, servers):
        self.endpoint = servers[self.variable]

    def folder(self):
        return f"{self.root}/{uuid.uuid4()}"

    def warehouse(self):
        return self.folder()

    def catalog(self, folder):
        """Floeline's and PyIceberg's properties for an embedded catalog, with its database in `folder`."""
        catalog = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": self.warehouse()}
        return catalog | self.address(self.endpoint) | self.login, catalog | self.for_pyiceberg()

    def for_pyiceberg(self):
        return self.address(self.endpoint) | self.login

    def put(self, location, text):
        fetch(self.upload(quote(location.removeprefix(f"{self.root}/"), safe=""), text.encode()))


class Gcs(Cloud):
    root, variable = f"gs://{CONTAINER}", "GCS_ENDPOINT"

    @property
    def login(self):
        # PyArrow wants both.
        return {"gcs.oauth2.token": "loopback-only-token", "gcs.oauth2.token-expires-at": "4070908800000"}

    @staticmethod
    def address(endpoint):
        return {"gcs.service.host": endpoint}

    def warehouse(self):
        """In a bucket of its own, since the emulator goes through all of a bucket's objects at every request."""
        body = json.dumps({"name": (bucket := str(uuid.uuid4()))}).encode()
        fetch(Request(f"{self.endpoint}/storage/v1/b", body, {"content-type": "application/json"}))
        return f"gs://{bucket}/tables"

    def upload(self, key, body):
        url = f"{self.endpoint}/upload/storage/v1/b/{CONTAINER}/o?uploadType=media&name={key}"
        return Request(url, body, {"content-type": "text/csv"})


class Azure(Cloud):
    root, variable = f"abfss://{CONTAINER}@{AZURE_ACCOUNT}.dfs.core.windows.net", "AZURE_BLOB_ENDPOINT"

    @property
    def login(self):
        return {"adls.account-name": AZURE_ACCOUNT, "adls.account-key": AZURE_KEY}

    @staticmethod
    def address(endpoint):
        return {"adls.blob-storage-authority": urlsplit(endpoint).netloc, "adls.blob-storage-scheme": "http"}

    def for_pyiceberg(self):
        dfs = {"adls.dfs-storage-authority": urlsplit(self.endpoint).netloc, "adls.dfs-storage-scheme": "http"}
        return super().for_pyiceberg() | dfs | {"py-io-impl": f"{__name__}.AzureFileIO"}

    def upload(self, key, body):
        headers = {"x-ms-blob-type": "BlockBlob", "content-type": "text/csv"}
        return Request(f"{self.endpoint}/{CONTAINER}/{key}?{azure_sas()}", body, headers, method="PUT")


CLOUDS = {"gcs": Gcs, "azure": Azure}
