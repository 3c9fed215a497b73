version: "2"

run:
  build-tags: [mutation]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        cmd:
          files: ["${base-path}/cmd/**"]
          list-mode: lax
          allow: ["github.com/worldnode/worldnode/testnet/testenv"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/testnet", desc: &up imports point down the table in docs/internals/architecture.md }
        node:
          files: ["${base-path}/node/**"]
          list-mode: lax
          allow: ["github.com/worldnode/worldnode/testnet/testenv"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/testnet", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/cmd", desc: *up }
        replicate:
          files: ["${base-path}/replicate/**"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/testnet", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/cmd", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/node", desc: *up }
        state:
          files: ["${base-path}/state/**"]
          list-mode: lax
          allow: ["github.com/worldnode/worldnode/testnet/testenv"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/testnet", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/cmd", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/node", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/replicate", desc: *up }
        roles:
          files: ["${base-path}/roles/**"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/testnet", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/cmd", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/node", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/replicate", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/state", desc: *up }
        routes:
          files: ["${base-path}/routes/**"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/testnet", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/cmd", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/node", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/replicate", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/state", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/roles", desc: *up }
        cmd-through-node:
          files: ["${base-path}/cmd/**", "!$test"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/replicate", desc: &api the command reaches the network and the store through package node }
            - { pkg: "github.com/worldnode/worldnode/state$", desc: *api }
        below-node:
          files: ["${base-path}/node/engine/**", "${base-path}/node/internal/**", "${base-path}/node/event/**", "${base-path}/node/clients/**", "!$test"]
          deny:
            - { pkg: "github.com/worldnode/worldnode/node$", desc: *up }
            - { pkg: "github.com/worldnode/worldnode/node/sidecar", desc: *up }
        no-io:
          files:
            - "${base-path}/roles/**"
            - "${base-path}/routes/**"
            - "${base-path}/replicate/causal/**"
            - "${base-path}/replicate/election/**"
            - "${base-path}/replicate/fanout/**"
            - "${base-path}/replicate/reconcile/**"
            - "${base-path}/replicate/rpc/**"
            - "${base-path}/node/engine/**"
            - "${base-path}/state/cborhead/**"
            - "${base-path}/state/cells/**"
            - "${base-path}/state/collision/**"
            - "${base-path}/state/jsonscan/**"
            - "${base-path}/state/packed/**"
            - "${base-path}/state/value/**"
            - "${base-path}/node/event/**"
            - "${base-path}/node/internal/interest/**"
            - "${base-path}/node/internal/clock/**"
            - "${base-path}/node/internal/inbox/**"
            - "!$test"
          list-mode: lax
          allow: ["log/slog"] # the engine is given its logger
          deny:
            - { pkg: "os", desc: &pure "rules do no I/O, and take time and randomness from their caller" }
            - { pkg: "net", desc: *pure }
            - { pkg: "syscall", desc: *pure }
            - { pkg: "io/fs", desc: *pure }
            - { pkg: "log", desc: *pure }
            - { pkg: "crypto/rand", desc: *pure }
            - { pkg: "math/rand", desc: *pure }
            - { pkg: "golang.org/x/sys", desc: *pure }
            - { pkg: "github.com/libp2p", desc: *pure }
            - { pkg: "github.com/dgraph-io", desc: *pure }
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
