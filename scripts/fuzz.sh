# `./dev fuzz [TARGET] [SECONDS]`. Sourced by ./dev once the toolchain is active.

# Real files of the target's format, which give the fuzzer valid inputs to start from.
copy_seeds() {
  local target=$1 corpus=$2 pattern file
  [[ -n ${FLOELINE_SHARED:-} && -d $FLOELINE_SHARED/corpus ]] || return 0
  case $target in
    avro | manifest) pattern='.*\.avro' ;;
    puffin) pattern='.*\.\(puffin\|stats\)' ;;
    metadata) pattern='.*\.metadata\.json.*' ;;
    *) return 0 ;;
  esac
  find "$FLOELINE_SHARED/corpus" -type f -regex "$pattern" -print0 | while IFS= read -r -d '' file; do
    install -m 644 "$file" "$corpus/seed-$(digest <"$file")"
  done
}

fuzz() {
  local target targets failed=()
  mapfile -t targets < <(find "$ROOT/tests/fuzz" -name '*_fuzzer.cc' -printf '%f\n' | sed 's/_fuzzer\.cc$//' | sort)
  ((${#targets[@]} > 0)) || die "tests/fuzz has no fuzzer"
  if [[ $# -gt 0 && ! $1 =~ ^[0-9]+$ ]]; then
    [ -f "$ROOT/tests/fuzz/${1%_fuzzer}_fuzzer.cc" ] || die "no fuzzer is named '$1'; there are: ${targets[*]}"
    targets=("${1%_fuzzer}")
    shift
  fi
  local seconds=${1:-600}
  [[ $# -le 1 && $seconds =~ ^[1-9][0-9]*$ ]] || die "usage: ./dev fuzz [TARGET] [SECONDS]"

  build build.ninja
  build "${targets[@]/%/_fuzzer}"
  for target in "${targets[@]}"; do
    local folder=$CACHE/fuzz/$target
    mkdir -p "$folder/corpus"
    copy_seeds "$target" "$folder/corpus"
    say "Fuzzing $target for $seconds s; an input that fails is kept in $folder"
    UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1} "$BUILD/bin/${target}_fuzzer" -max_total_time="$seconds" \
      -timeout=25 -verbosity=$((seconds >= 60)) -print_funcs=0 -print_final_stats=1 \
      -artifact_prefix="$folder/" "$folder/corpus" || failed+=("$target")
  done
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}
