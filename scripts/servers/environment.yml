# The servers of `./dev with`. The jars of the REST catalog, of Kafka and of Debezium are listed in the *pom.xml files.
channels: [conda-forge]
dependencies:
  - minio-server=2025
  - postgresql=18
  - seaweedfs=4.18
  - opensearch=3.5
  - prometheus=2.34 # promtool
  - openjdk=21.0
  - maven=3.9
