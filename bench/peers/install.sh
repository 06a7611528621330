# Installs the engines that Floeline is compared with. Sourced by `./dev bench` once the toolchain is active.

install_peers() {
  local prefix=$FLOELINE_PEERS_PREFIX
  say "Installing bench/peers/requirements.txt into $prefix (once, about 1 GB)"
  python -m venv --clear "$prefix"
  "$prefix/bin/python" -m pip install --quiet --no-deps --requirement "$ROOT/bench/peers/requirements.txt"
  ln -s "$FLOELINE_SPARK_PREFIX/jars" "$prefix/jars"
  ln -s "$FLOELINE_SPARK_PREFIX/lib/jvm" "$prefix/lib/jvm"
}

# Apart from the others, because the extension is packaged only for an older DuckDB than theirs.
install_duckdb_iceberg() {
  local prefix=$FLOELINE_DUCKDB_PREFIX
  say "Installing bench/peers/duckdb-requirements.txt into $prefix (once)"
  python -m venv --clear --without-pip "$prefix"
  python -m pip --python "$prefix/bin/python" install --quiet --no-deps --only-binary :all: \
    --requirement "$ROOT/bench/peers/duckdb-requirements.txt"
}

activate_duckdb_iceberg() {
  FLOELINE_DUCKDB_PREFIX=$ENVIRONMENTS/duckdb-$(cat "$ROOT/bench/peers/duckdb-requirements.txt" - <<<"$PREFIX" | digest)
  once "$FLOELINE_DUCKDB_PREFIX/.complete" install_duckdb_iceberg
  export FLOELINE_DUCKDB_PREFIX
}

# The environment is laid out as Spark's is, so that scripts/spark_rig.py starts the newer Spark from it.
activate_peers() {
  activate_spark
  FLOELINE_PEERS_PREFIX=$ENVIRONMENTS/peers-$(cat "$ROOT/bench/peers/requirements.txt" - <<<"$PREFIX $FLOELINE_SPARK_PREFIX" | digest)
  once "$FLOELINE_PEERS_PREFIX/.complete" install_peers
  export FLOELINE_PEERS_PREFIX FLOELINE_SPARK_PREFIX=$FLOELINE_PEERS_PREFIX
}

INDEXED_FORMATS=(org.apache.hudi:hudi-spark4.0-bundle_2.13:1.2.1 org.apache.paimon:paimon-spark-4.0_2.13:2.1.0)

# Hudi and Paimon are packaged only for an older Spark than the other peers'.
install_indexed_formats() {
  local prefix=$FLOELINE_FORMATS_PREFIX jar
  say "Installing Hudi and Paimon into $prefix (once, about 1 GB)"
  python -m venv --clear "$prefix"
  "$prefix/bin/python" -m pip install --quiet --no-deps --requirement "$ROOT/bench/peers/formats-requirements.txt"
  ln -s "$FLOELINE_SPARK_PREFIX/lib/jvm" "$prefix/lib/jvm"
  ln -s "$FLOELINE_SPARK_PREFIX/bin/mvn" "$prefix/bin/mvn"
  for jar in "${INDEXED_FORMATS[@]}"; do
    run_maven "$prefix" bundles copy -Dartifact="$jar"
  done
}

activate_indexed_formats() {
  activate_spark
  FLOELINE_FORMATS_PREFIX=$ENVIRONMENTS/formats-$(cat "$ROOT/bench/peers/formats-requirements.txt" - \
    <<<"$PREFIX $FLOELINE_SPARK_PREFIX ${INDEXED_FORMATS[*]}" | digest)
  once "$FLOELINE_FORMATS_PREFIX/.complete" install_indexed_formats
  export FLOELINE_SPARK_PREFIX=$FLOELINE_FORMATS_PREFIX
}
