# Installs and activates the toolchain. Sourced by ./dev, with ROOT set to the checkout.

MICROMAMBA_RELEASES=${FLOELINE_MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/download}
MICROMAMBA_VERSION=2.4.0-1
# The release is bin/micromamba out of conda-forge's package of that version and build, so either gives this sum.
MICROMAMBA_SHA256=6b64c543743b3fc680a8138fb0ed962d9c9066af5859c29b86f1ce04bed40b76
DUCKDB_VERSION=1.5.1
DUCKDB_HEADER_SHA256=272d6fb05020aee97351a3e39dd7664db6cd6ea863c810453f5b35f0962b6097
MAVEN_PLUGIN=org.apache.maven.plugins:maven-dependency-plugin:3.8.1
SPARK_JARS=(org.apache.iceberg:iceberg-{spark-runtime-4.1_2.13,aws-bundle}:1.12.0 org.xerial:sqlite-jdbc:3.54.1.0)
# What Structured Streaming needs to read Kafka.
SPARK_JARS+=(org.apache.spark:spark-{sql,token-provider}-kafka-0-10_2.13:4.1.1 org.apache.kafka:kafka-clients:3.9.1)
SPARK_JARS+=(org.apache.commons:commons-pool2:2.12.1)
AZURITE=azurite@3.35.0
# What the page is built with: a package, its module, and the checksum of its archive.
PAGE_LIBRARIES=(
  "@dagrejs/dagre@3.1.5 dagre.esm.js dc352ee4e09d57d057d1770426dde7a3e5a736cbf6b82dda228e8abf5929df89"
  "morphdom@2.7.8 morphdom-esm.js 06bfcd3edc6dcb0fcaa4e6f2aab28656830fd29816bfc96553c6d221bfab4bf3"
)
# The wheel has a module for each of these, and one for all later ones.
OLDER_PYTHONS=(3.10 3.11)
FAKE_GCS_SERVER=github.com/fsouza/fake-gcs-server@v1.56.1

say() { printf '\033[1m==> %s\033[0m\n' "$*" >&2; }
die() { printf 'dev: %s\n' "$*" >&2; exit 1; }
digest() { sha256sum | cut -c1-12; }
has_checksum() { [ "$(sha256sum <"$1")" = "$2  -" ]; }

choose_cache() {
  CACHE=$(realpath -m "${FLOELINE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/floeline}")
  mkdir -p "$CACHE"
  ENVIRONMENTS=$CACHE
  # conda-forge's compiler and scripts embed their own path unquoted, so it can hold no space.
  if [[ $CACHE == *[[:space:]]* ]]; then
    ENVIRONMENTS=${FLOELINE_ENVIRONMENTS:-/var/tmp/floeline-$UID}
    mkdir -p -m 700 "$ENVIRONMENTS"
    [[ -O $ENVIRONMENTS && ! -L $ENVIRONMENTS ]] ||
      die "$ENVIRONMENTS is not your own folder; set FLOELINE_CACHE to a path without spaces"
  fi
}

# once MARKER COMMAND…: runs COMMAND unless it has succeeded before. Other checkouts wait their turn.
once() {
  local marker=$1
  shift
  [ ! -f "$marker" ] || return 0
  (
    flock 9
    if [ ! -f "$marker" ]; then
      "$@" >&2 9>&-
      touch "$marker"
    fi
  ) 9>"$ENVIRONMENTS/.install.lock"
}

download_micromamba() {
  local binary=$1 url=$MICROMAMBA_RELEASES/$MICROMAMBA_VERSION/micromamba-linux-64
  say "Downloading micromamba $MICROMAMBA_VERSION"
  if ! curl --fail --silent --show-error --location --retry 2 --output "$binary.part" "$url"; then
    rm -f "$binary.part"
    die "could not download $url; put micromamba, mamba or conda on PATH and run this again"
  fi
  if ! has_checksum "$binary.part" "$MICROMAMBA_SHA256"; then
    rm "$binary.part"
    die "$url has the wrong checksum; put micromamba, mamba or conda on PATH and run this again"
  fi
  chmod +x "$binary.part"
  mv "$binary.part" "$binary"
}

find_installer() {
  local binary=$CACHE/micromamba-$MICROMAMBA_VERSION/micromamba
  if type -P micromamba || type -P mamba || type -P conda; then
    return
  fi
  mkdir -p "${binary%/*}"
  [ -x "$binary" ] || download_micromamba "$binary"
  echo "$binary"
}

create_environment() {
  local prefix=$1 file=$2 installer packages
  [ "$(uname -sm)" = "Linux x86_64" ] || die "the toolchain is for Linux on x86-64, and this is $(uname -sm)"
  installer=$(find_installer)
  [[ $installer != "$CACHE"/* ]] || export MAMBA_ROOT_PREFIX=$ENVIRONMENTS/mamba
  # Given as arguments, because `conda env create` would add the user's own channels to the file's.
  mapfile -t packages < <(sed -n 's/^ *- *\([^ #]*\).*/\1/p' "$file")
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
}

# conda-forge's libduckdb has no header, so it comes from DuckDB's own source package.
install_duckdb_header() {
  local scratch=$PREFIX/duckdb-source
  "$PREFIX/bin/python" -m pip download --quiet --no-deps --no-binary duckdb --dest "$scratch" "duckdb==$DUCKDB_VERSION"
  tar -xzOf "$scratch"/duckdb-*.tar.gz "duckdb-$DUCKDB_VERSION/external/duckdb/src/include/duckdb.h" >"$scratch/duckdb.h"
  has_checksum "$scratch/duckdb.h" "$DUCKDB_HEADER_SHA256" || die "duckdb.h has the wrong checksum"
  mv "$scratch/duckdb.h" "$PREFIX/include/"
  rm -r "$scratch"
}

install_toolchain() {
  say "Installing the toolchain into $PREFIX (once, about 3 GB)"
  create_environment "$PREFIX" "$ROOT/environment.yml"
  [ -f "$PREFIX/include/duckdb.h" ] || install_duckdb_header
}

# They are compiled into the program, so that the page asks for nothing from outside. Node is only to fetch them.
install_page_libraries() (
  local folder=$PREFIX/share/floeline-page scratch=$PREFIX/page-scratch library package module sum archive
  say "Installing the page's libraries"
  mkdir -p "$scratch"
  cd "$scratch"
  echo "- nodejs=22" >environment.yml
  create_environment "$scratch/node" environment.yml
  rm -rf "$folder"
  for library in "${PAGE_LIBRARIES[@]}"; do
    read -r package module sum <<<"$library"
    archive=$(PATH=$scratch/node/bin:$PATH npm pack --cache "$scratch/npm" --no-update-notifier --loglevel error "$package")
    has_checksum "$archive" "$sum" || die "$package has the wrong checksum"
    mkdir -p "$folder/${archive%.tgz}"
    tar -xzOf "$archive" package/LICENSE >"$folder/${archive%.tgz}/LICENSE"
    tar -xzOf "$archive" "package/dist/$module" >"$folder/$module"
  done
  rm -rf "$scratch"
)

install_python_extras() {
  say "Installing scripts/requirements.txt"
  rm -f "$PREFIX"/.extras-*
  python -m pip install --quiet --no-deps --root-user-action ignore --requirement "$ROOT/scripts/requirements.txt"
}

# run_maven PREFIX FOLDER GOAL OPTION…: has the environment's Maven put jars into that folder of it.
run_maven() (
  local prefix=$1 folder=$2 goal=$3 store
  shift 3
  # conda-forge's Java brings its own certificate authorities, which lack those of a company's proxy or mirror.
  for store in /etc/ssl/certs/java/cacerts /etc/pki/java/cacerts; do
    [ ! -f "$store" ] || export MAVEN_OPTS="-Djavax.net.ssl.trustStore=$store ${MAVEN_OPTS:-}"
  done
  cd "$prefix"
  JAVA_HOME=$prefix/lib/jvm "$prefix/bin/mvn" --batch-mode --quiet --strict-checksums "$MAVEN_PLUGIN:$goal" \
    -DoutputDirectory="$prefix/$folder" -Dmaven.repo.local="$CACHE/maven" "$@"
)

install_spark() {
  local prefix=$FLOELINE_SPARK_PREFIX jar
  say "Installing Spark into $prefix (once, about 2 GB)"
  create_environment "$prefix" "$ROOT/scripts/spark/environment.yml"
  for jar in "${SPARK_JARS[@]}"; do
    run_maven "$prefix" jars copy -Dartifact="$jar"
  done
}

install_servers() {
  local prefix=$FLOELINE_SERVERS_PREFIX
  say "Installing the servers into $prefix (once, about 2 GB)"
  umask 022
  create_environment "$prefix" "$ROOT/scripts/servers/environment.yml"
  cp "$ROOT"/scripts/servers/*pom.xml "$prefix/"
  run_maven "$prefix" jars copy-dependencies
  run_maven "$prefix" kafka-jars copy-dependencies --file kafka.pom.xml
  run_maven "$prefix" debezium-jars copy-dependencies --file debezium.pom.xml
}

install_emulators() (
  local prefix=$FLOELINE_EMULATORS_PREFIX
  say "Installing the emulators of Azure and Google Cloud Storage into $prefix (once, about 1 GB)"
  create_environment "$prefix" "$ROOT/scripts/servers/emulators.yml"
  export PATH=$prefix/bin:$PATH
  npm install --global --prefix "$prefix" --cache "$prefix/scratch/npm" --ignore-scripts --no-audit --no-fund \
    --no-update-notifier --loglevel error "$AZURITE"
  # Unoptimised, it builds sooner. Go keeps its telemetry under XDG_CONFIG_HOME, and sends none unless told to.
  GOENV=$(go env GOENV) XDG_CONFIG_HOME=$prefix/scratch GOPATH=$prefix/scratch/go GOCACHE=$prefix/scratch/cache \
    GOBIN=$prefix/bin GOTOOLCHAIN=local CGO_ENABLED=0 \
    go install -p "${FLOELINE_JOBS:-$(nproc)}" -modcacherw -gcflags='all=-N -l' -ldflags='-s -w' "$FAKE_GCS_SERVER"
  rm -rf "$prefix/scratch"
)

install_neighbours() {
  say "Installing scripts/package/requirements.txt into $FLOELINE_NEIGHBOURS"
  rm -rf "$FLOELINE_NEIGHBOURS"
  python -m pip install --quiet --root-user-action ignore --no-warn-conflicts --target "$FLOELINE_NEIGHBOURS" \
    --requirement "$ROOT/scripts/package/requirements.txt"
}

install_older_pythons() {
  local version scratch=$FLOELINE_OLDER_PYTHONS.yml
  say "Installing Python ${OLDER_PYTHONS[*]} into $FLOELINE_OLDER_PYTHONS"
  for version in "${OLDER_PYTHONS[@]}"; do
    echo "- python=$version" >"$scratch"
    create_environment "$FLOELINE_OLDER_PYTHONS/$version" "$scratch"
  done
  rm "$scratch"
}

install_dbt() {
  say "Installing scripts/dbt/requirements.txt into $FLOELINE_DBT_PREFIX"
  python -m venv --clear --system-site-packages --without-pip "$FLOELINE_DBT_PREFIX"
  "$FLOELINE_DBT_PREFIX/bin/python" -m pip install --quiet --root-user-action ignore --no-warn-conflicts \
    --requirement "$ROOT/scripts/dbt/requirements.txt"
}

# Everything a build needs.
activate() {
  choose_cache
  # No cloud's SDK may ask a metadata service.
  export AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true AZURE_TOKEN_CREDENTIALS=EnvironmentCredential
  export SPARK_LOCAL_IP=127.0.0.1 PIP_DISABLE_PIP_VERSION_CHECK=1
  PREFIX=$ENVIRONMENTS/env-$(digest <"$ROOT/environment.yml")
  once "$PREFIX/.complete" install_toolchain
  once "$PREFIX/.page-$(digest <<<"${PAGE_LIBRARIES[*]}")" install_page_libraries
  export PATH=$PREFIX/bin:$PATH FLOELINE_PREFIX=$PREFIX FLOELINE_CACHE=$CACHE
  export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=true
}

# The same, and what tests, benchmarks and linters need.
activate_python() {
  activate
  export PYTHONNOUSERSITE=1 RUFF_CACHE_DIR=$CACHE/ruff MYPY_CACHE_DIR=$CACHE/mypy
  once "$PREFIX/.extras-$(digest <"$ROOT/scripts/requirements.txt")" install_python_extras
}

# PyPI's builds of what the toolchain has from conda-forge, apart from it, for the tests of the wheel.
activate_neighbours() {
  FLOELINE_NEIGHBOURS=$ENVIRONMENTS/neighbours-$(cat "$ROOT/environment.yml" "$ROOT/scripts/package/requirements.txt" | digest)
  export FLOELINE_NEIGHBOURS
  once "$FLOELINE_NEIGHBOURS/.complete" install_neighbours
}

# A folder for each, whose headers the wheel is built with, and on which it is tested.
activate_older_pythons() {
  FLOELINE_OLDER_PYTHONS=$ENVIRONMENTS/pythons-$(digest <<<"${OLDER_PYTHONS[*]}")
  export FLOELINE_OLDER_PYTHONS
  once "$FLOELINE_OLDER_PYTHONS/.complete" install_older_pythons
}

# dbt pins many libraries, so it has an environment of its own, on top of the toolchain's.
activate_dbt() {
  FLOELINE_DBT_PREFIX=$ENVIRONMENTS/dbt-$(cat "$ROOT/environment.yml" "$ROOT/scripts/dbt/requirements.txt" | digest)
  export FLOELINE_DBT_PREFIX DO_NOT_TRACK=1 DBT_SEND_ANONYMOUS_USAGE_STATS=false
  once "$FLOELINE_DBT_PREFIX/.complete" install_dbt
}

# Spark stays off PATH: scripts/spark_rig.py starts it from FLOELINE_SPARK_PREFIX.
activate_spark() {
  FLOELINE_SPARK_PREFIX=$ENVIRONMENTS/spark-$(cat "$ROOT/scripts/spark/environment.yml" - <<<"${SPARK_JARS[*]}" | digest)
  export FLOELINE_SPARK_PREFIX
  once "$FLOELINE_SPARK_PREFIX/.complete" install_spark
}

# The same for the servers, which scripts/servers starts from FLOELINE_SERVERS_PREFIX.
activate_servers() {
  local folder=$ENVIRONMENTS
  # For root, PostgreSQL runs as nobody, who may not enter root's home. Its programs cannot be moved once installed.
  if ((EUID == 0)); then
    folder=/var/tmp/floeline-servers
    mkdir -p -m 755 "$folder"
    [[ -O $folder && ! -L $folder ]] || die "$folder is not your own folder; remove it"
  fi
  FLOELINE_SERVERS_PREFIX=$folder/servers-$(cat "$ROOT"/scripts/servers/{environment.yml,*pom.xml} | digest)
  export FLOELINE_SERVERS_PREFIX
  once "$FLOELINE_SERVERS_PREFIX/.complete" install_servers
}

# The same for the emulators. They are apart, so that a change to one set does not install the other again.
activate_emulators() {
  FLOELINE_EMULATORS_PREFIX=$ENVIRONMENTS/emulators-$(cat "$ROOT/scripts/servers/emulators.yml" - <<<"$AZURITE $FAKE_GCS_SERVER" | digest)
  export FLOELINE_EMULATORS_PREFIX
  once "$FLOELINE_EMULATORS_PREFIX/.complete" install_emulators
}
