version: "3"

tasks:
  test:
    desc: Run every test that needs only Rust
    cmd: cargo test --workspace

  demo:
    desc: Run the whole loop against the stub
    cmd: scripts/demo

  bench:
    desc: Measure the gateway beside nginx and TensorZero
    cmds:
      - cargo build --locked --release --workspace --bins --examples
      - python3 -m venv target/bench-venv
      - target/bench-venv/bin/pip install --quiet tensorzero==2026.6.0 websockets==17.4
      - target/bench-venv/bin/python scripts/bench_gateway.py {{.CLI_ARGS}}

  soak:
    desc: Send 100,000 mixed requests through every fault
    cmd: SOAK_REQUESTS=100000 cargo test --locked --release --test cli gateway::soak -- --nocapture

  diff:
    desc: Compare the pinned schema with BINARY=<file, directory or package>; more options go after --
    requires:
      vars: [BINARY]
    dir: "{{.USER_WORKING_DIR}}"
    # Built without the bindings, which the new schema may break.
    cmd: >-
      cargo run --quiet --release --manifest-path {{joinPath .ROOT_DIR "Cargo.toml" | q}} --no-default-features
      --bin protocensus -- diff {{joinPath .ROOT_DIR "outputs/devin-proto" | q}} {{q .BINARY}} {{.CLI_ARGS}}

  extract:
    desc: Pin Devin's schema in outputs/devin-proto, from BINARY=<file, directory or package>
    requires:
      vars: [BINARY]
    dir: "{{.USER_WORKING_DIR}}"
    vars:
      OUT: '{{.OUT | default (joinPath .ROOT_DIR "outputs/devin-proto")}}'
      API: exa.api_server_pb.ApiServerService
      SEAT: exa.seat_management_pb.SeatManagementService
      # Built without the bindings, which the new schema may break.
      BUILT: cargo run --quiet --release --manifest-path {{joinPath .ROOT_DIR "Cargo.toml" | q}} --no-default-features --bin protoextract --
    cmd: >-
      {{if .PROTOEXTRACT}}{{q .PROTOEXTRACT}}{{else}}{{.BUILT}}{{end}} {{q .BINARY}} {{q .OUT}}
      --verify --overlay {{joinPath .ROOT_DIR "outputs/overlay" | q}}
      --keep {{.API}}/GetChatMessage
      --keep {{.API}}/GetCliModelConfigs
      --keep {{.API}}/GetCascadeModelConfigs
      --keep {{.API}}/AssignModel
      --keep {{.API}}/GetWebSearchResults
      --keep {{.API}}/CheckChatCapacity
      --keep {{.API}}/CheckUserMessageRateLimit
      --keep {{.API}}/GetModelStatuses
      --keep {{.SEAT}}/GetUserStatus
      --keep {{.SEAT}}/GetSelfDevinSessionToken
      --keep exa.auth_pb.AuthService/GetUserJwt

  bench:extract:
    desc: Time protoextract on the corpus, beside ripgrep and its peers
    cmds:
      - cargo build --quiet --release --no-default-features --bin protoextract
      - scripts/bench_extract.py {{.CLI_ARGS}}
