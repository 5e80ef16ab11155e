version: "2"
run:
  timeout: 15m
linters:
  default: standard
  # make lint runs go vet itself.
  disable: [govet]
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - gosec
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        retry:
          files: ["!**/internal/base/wait/*.go", "!**/internal/lab/**"]
          deny: [{pkg: k8s.io/client-go/util/retry, desc: it takes a call that timed out for a success; use wait.Retry}]
        # Each folder imports only itself and those before it. Tests may import any.
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: &upwards [{pkg: github.com/talward/talward/internal, desc: imports point one way}]
          allow: [&base github.com/talward/talward/internal/base]
        model:
          files: ["**/internal/model/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, &model github.com/talward/talward/internal/model]
        nodeconfig:
          files: ["**/internal/nodeconfig/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, &nodeconfig github.com/talward/talward/internal/nodeconfig]
        project:
          files: ["**/internal/project/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, &project github.com/talward/talward/internal/project]
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, &cluster github.com/talward/talward/internal/cluster]
        gate:
          files: ["**/internal/gate/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, &gate github.com/talward/talward/internal/gate]
        plan:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, &plan github.com/talward/talward/internal/plan]
        inspect:
          files: ["**/internal/inspect/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, &inspect github.com/talward/talward/internal/inspect]
        execute:
          files: ["**/internal/execute/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, *inspect, &execute github.com/talward/talward/internal/execute]
        report:
          files: ["**/internal/report/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, *inspect, *execute, &report github.com/talward/talward/internal/report]
        run:
          files: ["**/internal/run/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, *inspect, *execute, *report, &run github.com/talward/talward/internal/run]
        importer:
          files: ["**/internal/importer/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, *inspect, *execute, *report, *run,
            &importer github.com/talward/talward/internal/importer]
        cli:
          files: ["**/internal/cli/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, *inspect, *execute, *report, *run,
            *importer, &cli github.com/talward/talward/internal/cli]
        controller:
          files: ["**/internal/controller/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, *gate, *plan, *inspect, *execute, *report, *run,
            &controller github.com/talward/talward/internal/controller]
        karpenter:
          files: ["**/internal/karpenter/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *model, *nodeconfig, *project, *cluster, &karpenter github.com/talward/talward/internal/karpenter]
    gosec:
      # The rest flag what this program is for: running commands and opening
      # files that its user names.
      includes: [G402, G501, G505]
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # A marker cannot be continued on the next line.
      - {linters: [lll], source: '// \+kubebuilder:'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/talward/talward]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
